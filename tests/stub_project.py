"""A project whose three stages learn nothing, for the tests of what runs a sweep.

`python -m tests.stub_project sweep ...` is `understudy sweep` in it.
"""

import shutil
import sys
from pathlib import Path

from pipeline.project.digests import fingerprint
from pipeline.runtime.sweeps import plan

ROOT = Path(__file__).resolve().parents[1]
PIPELINE = """
stages:
  ensemble:
    cmd: python stage.py ensemble
    deps: [stage.py, data/logs.txt]
    outs: [data/model.txt]
    metrics: [{fit.json: {cache: false}}]
  evaluate:
    cmd: python stage.py evaluate
    deps: [data/model.txt, fit.json]
    params: [evaluate.episodes]
    metrics: [{metrics.json: {cache: false}}]
  report:
    cmd: python stage.py report
    deps: [metrics.json]
    always_changed: true
"""
STAGE = """
import json, os, re, sys, time
from pathlib import Path

stage = sys.argv[1]
episodes = int(re.search(r"episodes: (\\d+)", Path("params.yaml").read_text())[1])
with open(NOTES / "stages", "a") as file:
    print(stage, file=file)
if stage == "ensemble":
    Path("data/model.txt").write_text(Path("data/logs.txt").read_text().upper())
    Path("fit.json").write_text('{"loss": 1}')
elif stage == "evaluate":
    # More goes here.
    Path("metrics.json").write_text(json.dumps({"score": 10 * episodes}))
else:
    sys.path.insert(0, ROOT)
    from pipeline.runtime.tracking.experiment_row import write_row

    Path("reports/plots").mkdir(parents=True)
    write_row({"task": None, "seed": 0}, json.loads(Path("metrics.json").read_text()))
"""


def stub_project(folder, evaluation=""):
    """`evaluate` runs these lines, and fails for five episodes. Neither edit is committed."""
    from tests.dvc_here import dvc
    from tests.projects import command, commit, empty_store

    (project := folder / "my project").mkdir()
    shutil.copytree(ROOT / ".dvc", project / ".dvc", ignore=shutil.ignore_patterns("cache", "tmp"))
    (project / ".dvc/config.local").unlink(missing_ok=True)
    shutil.copy(ROOT / ".gitignore", project)
    script = f"import pathlib\nROOT, NOTES = {str(ROOT)!r}, pathlib.Path({str(folder)!r}){STAGE}"
    files = {"dvc.yaml": PIPELINE, "params.yaml": "evaluate:\n  episodes: 1\n", "stage.py": script}
    for name, text in files.items():
        (project / name).write_text(text)
    (project / "mlflow.db").write_bytes(empty_store())
    commit(project)

    lines = [*evaluation.splitlines(), "assert episodes != 5, 'five'"]
    (project / "stage.py").write_text(script.replace("# More goes here.", "\n    ".join(lines)))
    (project / "data").mkdir()
    (project / "data/logs.txt").write_text("logs")
    dvc(project, "add", "data/logs.txt")
    command(project, "git", "add", "data/logs.txt.dvc")
    return project


def stages_that_ran(project):
    return sorted((project.parent / "stages").read_text().split())


def plan_one(_method, _learner, changes, _files):
    """The real one knows only the real stages. test_comparison.py tests what it finds shared."""
    return plan.Planned(
        fingerprint(changes)[:8],
        {f"params.yaml:{key}": x for key, x in changes.items()},
        {"ensemble": "shared", "evaluate": fingerprint(changes)},
        data={"offline": ("data/logs.txt", plan.data_digest("offline", "data/logs.txt"))},
    )


if __name__ == "__main__":
    from pipeline.cli.__main__ import main

    plan.plan_one = plan_one
    sys.exit(main())
