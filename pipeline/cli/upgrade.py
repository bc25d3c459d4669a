"""`understudy upgrade`."""

from contextlib import chdir
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..core.errors import UnderstudyError
from ..project import layout
from .project_files import PACKAGE_FOLDER, project_files


def _require_other_project(folder: Path) -> None:
    needed = (layout.PARAMS, layout.PIPELINE, Path("pipeline/cli/__main__.py"))
    if missing := [x for x in needed if not (folder / x).is_file()]:
        raise UnderstudyError(
            f"{folder}: is not a project that `understudy init` made, since it has no {missing[0]}"
        )
    if (folder / "tests/compatibility/releases").is_dir():
        raise UnderstudyError(f"{folder}: is a clone of Understudy, which `git pull` upgrades")
    if (folder / "pipeline").samefile(PACKAGE_FOLDER):
        raise UnderstudyError(
            f"{folder}: this is the project's own copy of Understudy, which knows of no newer one. "
            f"In a clone of the new release, run `./run understudy upgrade {folder}`; or install "
            "that release with pip, and run `understudy upgrade` without `./run`"
        )


def _require_released_params(root: Path) -> None:
    """Refuse a clone's own params, which would give the project another plant's goal."""
    from ..runtime.git import git_output

    if (root / ".git").exists():
        base = git_output("merge-base", "HEAD", "@{upstream}", folder=root) or "HEAD"
        if edited := git_output("diff", "--name-only", base, "--", "*params.yaml", folder=root):
            raise UnderstudyError(
                f"{root / edited.splitlines()[0]}: was edited, so its values are not the release's "
                "defaults. Upgrade from a fresh clone. Nothing was changed"
            )


def upgrade(folder: Annotated[Path, Argument(help="The project")] = Path()) -> None:
    """Bring a project up to this release. Its params, data, runs and own methods stay."""
    from ..runtime.driver.process import uninterrupted
    from ..runtime.git import require_git
    from ..runtime.locks import workspace_lock
    from ..runtime.records.index import last_name
    from ..runtime.upgrading.manifest import Manifest
    from ..runtime.upgrading.upgrade import Upgrade

    require_git()
    _require_other_project(folder := folder.resolve())
    sources = project_files()
    _require_released_params(sources[layout.PARAMS].parent)
    with chdir(folder), workspace_lock():
        old, new = Manifest.read(folder), Manifest.of(sources)
        if old.release_numbers > new.release_numbers:
            raise UnderstudyError(
                f"{folder}: has release {old.release}, which is newer than this one, "
                f"{new.release}. Nothing was changed"
            )
        (work := Upgrade(old, new, sources)).plan()
        with uninterrupted():
            work.apply()
            for note in work.notes:
                print(note)
            # Release 0.1.0 kept no records, so the next run would overwrite its last result.
            if run := last_name():
                print(f"The latest run is kept in {layout.RUNS / run}.")
            elif layout.POLICY.exists():
                print(f"{layout.POLICY} belongs to no whole run. Copy it before you train again.")
    if work.faults:
        advice = f"{folder} has release {new.release} now, but this needs mending by hand:"
        raise UnderstudyError("\n".join([advice, *work.faults]))
    if old == new and not work.changes:
        print(f"{folder} has release {new.release} already.")
    else:
        print(f"Upgraded {folder} to release {new.release}. Review `git status` there, and commit.")
