"""`understudy init`."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..core.errors import UnderstudyError
from ..core.files import atomic_path
from ..project import layout
from ..runtime.git import ensure_repository, require_git
from .project_files import PROJECT_FILES

_PACKAGE = Path(__file__).parents[1]


def _files_below(path: Path) -> list[Path]:
    below = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in below if file.is_file() and "__pycache__" not in file.parts]


def _project_files() -> dict[Path, Path]:
    """{place in the project: source}. It gets its own `pipeline`, for experiments to change."""
    root, template = layout.template_folder(), _PACKAGE / "template"
    files = {x.relative_to(root): x for name in PROJECT_FILES for x in _files_below(root / name)}
    code = (file for file in _files_below(_PACKAGE) if template not in file.parents)
    return files | {"pipeline" / file.relative_to(_PACKAGE): file for file in code}


def _is_in_the_way(target: Path, source: Path) -> bool:
    if any(parent.exists() and not parent.is_dir() for parent in target.parents):
        return True
    if not target.exists():
        return target.is_symlink()
    return target.is_dir() or target.read_bytes() != source.read_bytes()


def init(folder: Annotated[Path, Argument(help="Where the project goes")]) -> None:
    """Lay out a git and DVC project in which `dvc repro` runs the main job. Never overwrites."""
    require_git()
    files = {folder / place: source for place, source in _project_files().items()}
    if clashes := [str(x) for x, source in files.items() if _is_in_the_way(x, source)]:
        more = f" and {len(clashes) - 5} more" if len(clashes) > 5 else ""
        raise UnderstudyError(
            f"nothing was written, because it would overwrite {', '.join(clashes[:5])}{more}. "
            "Choose another folder, or move them away"
        )
    for target, source in files.items():
        if not target.exists():
            with atomic_path(target) as partial:
                shutil.copyfile(source, partial)
                if target.name == "run":
                    partial.chmod(0o755)
    ensure_repository(folder, [target.relative_to(folder) for target in files])
    print(f"Created {folder}. There, run `understudy train --logs LOGS --expert SHOWN`.")
