"""The files that Understudy writes into a project."""

from pathlib import Path

from ..project import layout

PACKAGE_FOLDER = Path(__file__).resolve().parents[1]
# The wheel keeps these in `template`; pyproject.toml lists them too. In a checkout they lie above.
PROJECT_FILES = (
    *("stages", "data/teachers", "docs", "dvc.yaml", "params.yaml", "run", "requirements.lock"),
    *(".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", "LICENSE"),
    *("requirements-metaworld.lock", "pyproject.toml"),
)


def _files_below(path: Path) -> list[Path]:
    """List the files at or below `path`, without the bytecode and locks that running has left."""
    below = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [x for x in below if x.is_file() and not {"__pycache__", "dvc.lock"} & set(x.parts)]


def project_files() -> dict[Path, Path]:
    """Map each path in a new project to its source. It gets a `pipeline` that users may change."""
    root, template = layout.template_folder(), PACKAGE_FOLDER / "template"
    files = {x.relative_to(root): x for name in PROJECT_FILES for x in _files_below(root / name)}
    code = (file for file in _files_below(PACKAGE_FOLDER) if template not in file.parents)
    return files | {"pipeline" / file.relative_to(PACKAGE_FOLDER): file for file in code}
