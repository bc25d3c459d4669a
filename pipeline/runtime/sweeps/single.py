"""One experiment, in a repository of its own.

DVC's own temporary experiments stash the user's edits, and see only what is in the user's index.
Here not even a kill touches the user's files, params or index.
"""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from configobj import ConfigObj
from ruamel.yaml import YAML

from ...project import layout
from ..git import git, git_output
from .foreground import run_in_foreground
from .git_packs import Checkout, ExperimentCommit
from .plan import Planned

_CODE_AND_PARAMS = ("*.py", "dvc.yaml", "params.yaml", "presets.yaml")
_LOCAL_CONFIG = Path(".dvc/config.local")


def _new_files(experiment: Planned) -> list[str]:
    """The code and params that git does not know yet. Any other file may be private."""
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
        section = contents.setdefault(file, yaml.load(root / file))
        for part in sections:
            if not isinstance(section.get(part), Mapping):
                section[part] = {}
            section = section[part]
        section[last] = value
    for file, content in contents.items():
        yaml.dump(content, root / file)


def _share_cache(root: Path) -> None:
    """DVC finds its default cache, and one with a relative path, from the project's own folder."""
    (cache := Path(".dvc/cache")).mkdir(exist_ok=True)
    (root / cache).symlink_to(cache.resolve())
    shared, local = (ConfigObj(str(x), encoding="utf-8") for x in (".dvc/config", _LOCAL_CONFIG))
    if named := local.get("cache", {}).get("dir") or shared.get("cache", {}).get("dir"):
        local.merge({"cache": {"dir": str(Path(".dvc", Path(named).expanduser()).resolve())}})
    # DVC's notes on the copy go when it does, and it has no git remote.
    site = str(root / ".dvc/tmp/site")
    local.merge({"core": {"site_cache_dir": site}, "exp": {"auto_push": "false"}})
    local.filename = str(root / _LOCAL_CONFIG)
    local.write()


def run_single(
    experiment: Planned,
    name: str | None = None,
    stage: str | None = None,
    then: Callable[[Path], None] | None = None,
) -> int:
    """Returns DVC's exit status. Hold `workspace_lock`. The last stage fills the workspace.

    A run that ends at an earlier `stage` leaves its outputs only in the folder that `then` gets.
    """
    shutil.rmtree(layout.local_folder("copies"), ignore_errors=True)  # A kill leaves one.
    with TemporaryDirectory(
        dir=layout.local_folder("copies"), ignore_cleanup_errors=True
    ) as folder:
        checkout = Checkout.of_workspace(_new_files(experiment))
        set_params(root := checkout.unpack(Path(folder)), experiment.changes)
        _share_cache(root)
        for key in ("user.name", "user.email"):  # They may be set for the user's repository alone.
            if value := git_output("config", key):
                git("config", "--", key, value, folder=root)
        target = stage or experiment.target
        arguments = ["exp", "run", *([f"--name={name}"] if name else []), target]
        variables = {layout.FOR_WORKSPACE: str(layout.workspace())}
        if not (status := run_in_foreground(arguments, root, variables)):
            made = git_output(
                "for-each-ref", "--format=%(refname:lstrip=4)", "refs/exps/??/**", folder=root
            )
            ExperimentCommit.of(checkout.head, made, root).adopt()
            if then:
                then(root)
        return status
