"""Which files are a pipeline's own, so that a run removes no others.

DVC deletes an output folder whole before its stage runs. So .dvcignore names the files that stages
write into each such folder. DVC's checkouts then leave any other file there alone, and `validate`
stops the run before DVC reaches the stage.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pathspec import GitIgnoreSpec

from ...core.errors import UnderstudyError
from ...project import layout
from .dvc_files import outputs, pattern, stage_bodies

if TYPE_CHECKING:
    from ...methods.spec import Method

RULES = Path(".dvcignore")
_LITTER = (".partial", ".DS_Store")  # A killed write or a file browser leaves these.


def _patterns(pipeline: Path, stages: Collection[str] | None = None, item: str = "*") -> list[str]:
    bodies = (x for name, x in stage_bodies(pipeline).items() if stages is None or name in stages)
    return [pattern(x.replace("${item}", item)) for body in bodies for x in outputs(body)]


def _of_method(method: "Method", learner: str) -> list[str]:
    """Return globs for the method's outputs, and for those of the main stages that it builds on."""
    upstream = _patterns(layout.PIPELINE, ("validate", *method.upstream)) if method.upstream else []
    return [*upstream, *_patterns(method.outputs().pipeline, item=learner)]


@cache
def _parsed(rules: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(rules.splitlines())


def _files(patterns: Iterable[str], root: Path = Path()) -> dict[Path, bool | None]:
    """Map each file to True if .dvcignore ignores it, False if it is listed with `!`, else None."""
    rules = _parsed(RULES.read_text("utf-8") if RULES.exists() else "")
    found = (x for one in patterns for path in root.glob(one) for x in (path, *path.rglob("*")))
    files = (x.relative_to(root) for x in found if x.is_file() or x.is_symlink())
    return {x: rules.check_file(x).include for x in sorted(files) if not x.name.endswith(_LITTER)}


def _foreign(patterns: Iterable[str]) -> list[Path]:
    return [file for file, is_ignored in _files(patterns).items() if is_ignored]


def _some(files: list[Path]) -> str:
    return f"{files[0]} and {len(files) - 1} more" if files[1:] else str(files[0])


def output_files(method: "Method", learner: str, root: Path = Path()) -> list[Path]:
    """List the existing outputs that the method's dvc.yaml files declare, relative to `root`."""
    found = _files(_of_method(method, learner), root)
    return [file for file, is_ignored in found.items() if not is_ignored]


def remove_stale_outputs(method: "Method", learner: str, fresh: Collection[Path]) -> None:
    """Delete the files in the workspace's output folders that only an earlier run wrote."""
    for file, is_ignored in _files(_of_method(method, learner), layout.workspace()).items():
        if is_ignored is False and file not in fresh:
            (layout.workspace() / file).unlink()


def refuse_foreign_files(pipeline: Path, items: Iterable[str] = ("*",)) -> None:
    if files := _foreign(x for item in items for x in _patterns(pipeline, item=item)):
        raise UnderstudyError(
            f"{_some(files)}: no stage wrote this, and DVC would delete it with its folder, which "
            f"is an output in {pipeline}. Move it elsewhere, or use `understudy train`"
        )


def refuse_outputs_as_inputs(method: "Method", learner: str, inputs: Iterable[str]) -> None:
    root = layout.workspace()
    own = {os.path.realpath(root / x) for x in output_files(method, learner, root)}
    if files := [Path(x) for x in inputs if os.path.realpath(root / x) in own]:
        raise UnderstudyError(
            f"{_some(files)}: this run would replace that data with its own output. "
            "Give it a copy in another folder"
        )


@contextmanager
def only_listed_files(pipeline: Path) -> Iterator[None]:
    """Fail a stage whose files DVC would ignore, before DVC caches it without them."""
    patterns = _patterns(pipeline) if pipeline.exists() else []
    before = set(_foreign(patterns))
    yield
    if files := [x for x in _foreign(patterns) if x not in before]:
        raise UnderstudyError(
            f"{_some(files)}: this has appeared in an output folder, and {RULES} does not list it. "
            f"If a stage writes it, add the line !/{files[0]} there. Otherwise move it elsewhere"
        )
