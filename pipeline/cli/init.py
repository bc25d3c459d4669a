"""`understudy init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..core.errors import UnderstudyError
from ..runtime.git import ensure_repository, require_git
from ..runtime.upgrading.manifest import MANIFEST, Manifest
from ..runtime.upgrading.upgrade import is_blocked, write_file
from .project_files import project_files


def _is_in_the_way(target: Path, source: Path) -> bool:
    if is_blocked(target):
        return True
    return target.read_bytes() != source.read_bytes() if target.exists() else target.is_symlink()


def init(folder: Annotated[Path, Argument(help="Where the project goes")]) -> None:
    """Lay out a git and DVC project in which `dvc repro` runs the main job. Never overwrites."""
    require_git()
    files = project_files()
    if clashes := [str(folder / x) for x in files if _is_in_the_way(folder / x, files[x])]:
        more = f" and {len(clashes) - 5} more" if len(clashes) > 5 else ""
        raise UnderstudyError(
            f"nothing was written, because it would overwrite {', '.join(clashes[:5])}{more}. "
            "Choose another folder, or move them away. `understudy upgrade` upgrades a project"
        )
    for place, source in files.items():
        if not (folder / place).exists():
            write_file(folder / place, source.read_bytes())
    Manifest.of(files).write(folder)
    ensure_repository(folder, [*files, MANIFEST])
    print(f"Created {folder}. There, run `understudy train --logs LOGS --expert SHOWN`.")
