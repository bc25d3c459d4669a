"""One experiment, in a repository of its own.

DVC's own temporary experiments stash the user's edits, and see only what is in the user's index.
Here not even a kill touches the user's files, params or index. The copy has no edits to put aside,
so `dvc repro` and a commit make the experiment, in half the time that `dvc exp run` takes.
"""

import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from configobj import ConfigObj
from ruamel.yaml import YAML

from ...core.errors import UnderstudyError
from ...core.files import copy_file
from ...project import layout
from ...project.console import say
from ...project.digests import fingerprint
from ..driver.dvc_files import stage_bodies
from ..git import git_output
from ..records.finishing import finish_again
from .foreground import run_in_foreground
from .git_packs import Checkout, commit_experiment
from .plan import Planned

_CODE_AND_PARAMS = ("*.py", "dvc.yaml", "params.yaml", "presets.yaml")
_LOCAL_CONFIG, _BYTECODE = Path(".dvc/config.local"), "__pycache__"


def _new_files(experiment: Planned) -> list[str]:
    """List the code and params that git does not know yet. Any other file may be private."""
    own = [x for x in experiment.code if Path(x).resolve().is_relative_to(Path.cwd())]
    kinds = [f":(glob){top}/**/{x}" for top in ("pipeline", "stages") for x in _CODE_AND_PARAMS]
    wanted = (str(layout.PIPELINE), str(layout.PARAMS), *kinds, *(f":(literal){x}" for x in own))
    return git_output("ls-files", "-z", "--others", "--exclude-standard", *wanted).split("\0")[:-1]


def set_params(root: Path, changes: Mapping[str, Any]) -> None:
    """Each key starts with its file's name and a colon. Comments and the order of keys stay."""
    yaml, contents = YAML(), dict[str, Any]()
    for name, value in changes.items():
        file, _, key = name.partition(":")
        *sections, last = key.split(".")
        section = contents[file] = contents.get(file) or yaml.load(root / file)
        for part in sections:
            if not isinstance(section.get(part), Mapping):
                section[part] = {}
            section = section[part]
        section[last] = value
    for file, content in contents.items():
        yaml.dump(content, root / file)


def _share_cache(root: Path) -> None:
    """Point the copy at the project's DVC cache, which DVC would look for inside the copy."""
    (cache := Path(".dvc/cache")).mkdir(exist_ok=True)
    (root / cache).symlink_to(cache.resolve())
    shared, local = (ConfigObj(str(x), encoding="utf-8") for x in (".dvc/config", _LOCAL_CONFIG))
    if named := local.get("cache", {}).get("dir") or shared.get("cache", {}).get("dir"):
        local.merge({"cache": {"dir": str(Path(".dvc", Path(named).expanduser()).resolve())}})
    # DVC's notes on the copy go when it does.
    local.merge({"core": {"site_cache_dir": str(root / ".dvc/tmp/site")}})
    local.filename = str(root / _LOCAL_CONFIG)
    local.write()


def _share_bytecode(root: Path) -> None:
    """Let the copy use the project's bytecode, which needs its sources to have the same dates."""
    for source in (root / "pipeline").rglob("*.py"):
        with suppress(OSError):  # The copy then compiles it again.
            stat = (own := source.relative_to(root)).stat()
            if own.read_bytes() == source.read_bytes():
                os.utime(source, ns=(stat.st_atime_ns, stat.st_mtime_ns))
            if source.name == "__init__.py":
                (compiled := own.with_name(_BYTECODE)).mkdir(exist_ok=True)
                source.with_name(_BYTECODE).symlink_to(compiled.resolve())


def _drop_other_pipelines(root: Path, used: Sequence[Path]) -> None:
    """Delete unused dvc.yaml files, which DVC would parse. The experiment's commit keeps them."""
    text = "".join(x.read_text("utf-8") for x in used)
    for file in root.glob(f"stages/*/{layout.PIPELINE}"):
        if file.relative_to(root) not in used and f"/{file.parent.name}/" not in text:
            file.unlink()


def _sees_only_the_copy(pipelines: Sequence[Path]) -> bool:
    """Say whether all stages read only data/ and reports/. If not, only DVC knows what must run."""
    return all(
        name in ("validate", "report")
        or (
            not body.get("always_changed")
            and all(str(x).startswith(("data/", "reports/")) for x in body.get("deps", [None]))
        )
        for pipeline in pipelines
        for name, body in stage_bodies(pipeline).items()
    )


def _folder_for_a_copy() -> "TemporaryDirectory[str]":
    shutil.rmtree(layout.local_folder("copies"), ignore_errors=True)  # A kill leaves one.
    return TemporaryDirectory(dir=layout.local_folder("copies"), ignore_cleanup_errors=True)


def _reproduce(root: Path, target: str, variables: Mapping[str, str]) -> int:
    # What a committed lock names may be in the cache without an entry in the run cache.
    if git_output("ls-files", "*dvc.lock", "*.dvc", folder=root):
        restore = ["checkout", "--quiet", "--force", "--allow-missing", "--with-deps", target]
        run_in_foreground(restore, root, variables)
    return run_in_foreground(["repro", target], root, variables)


def run_single(
    experiment: Planned,
    name: str | None = None,
    stage: str | None = None,
    then: Callable[[Path], None] | None = None,
) -> int:
    """Run it and return DVC's exit status. The caller must hold `workspace_lock`.

    Without a `name`, the same command on the same files is the same experiment. The last stage
    fills the workspace. With an earlier `stage`, outputs lie only in the folder that `then` gets.
    """
    if name and ("/" in name or not git_output("check-ref-format", "--normalize", f"x/{name}")):
        raise UnderstudyError(f"--name {name}: use only letters, digits, - and _")
    checkout, target = Checkout.of_workspace(_new_files(experiment)), stage or experiment.target
    inputs = experiment.name, str(experiment.changes), target, checkout.head, checkout.tree
    # Where a stage reads other files, the same command can give a result that needs another name.
    is_repeatable = _sees_only_the_copy(experiment.pipelines)
    name = name or f"run-{fingerprint(*inputs, is_repeatable or time.time_ns())[:8]}"
    if not stage and is_repeatable and finish_again(name):
        say("Nothing has changed since this command last ran.")
        return 0
    with _folder_for_a_copy() as folder:
        set_params(root := checkout.unpack(Path(folder)), experiment.changes)
        _share_cache(root)
        _share_bytecode(root)
        _drop_other_pipelines(root, experiment.pipelines)
        variables = {"DVC_EXP_NAME": name, "DVC_EXP_BASELINE_REV": checkout.head}
        variables[layout.FOR_WORKSPACE] = str(layout.workspace())
        if not (status := _reproduce(root, target, variables)):
            commit_experiment(checkout.head, name, root)
            if then:
                then(root)
            else:
                lock = experiment.pipelines[-1].with_suffix(".lock")
                copy_file(root / lock, lock)
        return status
