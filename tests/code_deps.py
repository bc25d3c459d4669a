"""The source files that each DVC stage imports. Run it to write them into each dvc.yaml."""

from functools import cache
from pathlib import Path

import grimp
from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[1]
PIPELINES = [ROOT / "dvc.yaml", *sorted(ROOT.glob("stages/*/dvc.yaml"))]


@cache
def import_graph():
    return grimp.build_graph("pipeline", "stages", cache_dir=None)


def imported_files(command):
    script = command.split()[2]
    modules = [script, *sorted(import_graph().find_upstream_modules(script))]
    files = [f"{module.replace('.', '/')}.py" for module in modules]
    # The two packages whose __init__ holds code.
    files += ["pipeline/runtime/__init__.py", "stages/__init__.py"]
    return [file for file in files if (ROOT / file).exists()]


def stage_bodies(document):
    return {name: stage.get("do", stage) for name, stage in document["stages"].items()}


def main():
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 120, True
    yaml.indent(sequence=4, offset=2)
    for path in PIPELINES:
        document = yaml.load(path)
        for stage in stage_bodies(document).values():
            data = [dep for dep in stage["deps"] if not dep.endswith(".py")]
            stage["deps"] = data + imported_files(stage["cmd"])
        yaml.dump(document, path)


if __name__ == "__main__":
    main()
