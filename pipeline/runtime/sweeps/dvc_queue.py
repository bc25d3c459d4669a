"""DVC's experiments, through its command line."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from ...core.errors import UnderstudyError
from ...project import layout
from ..git import git_output, stand_in_identity

_NO_KEY = re.compile(
    r"[^\w/+.$%*@?|\\()\[\]{}:=, -]|^[+-]?(\.?\d[\d._]*(e[+-]?\d+)?|inf|nan|null|true|false)$",
    re.ASCII | re.IGNORECASE,
)
# `dvc queue status` has no --json. Its roll call alone would miss a worker on a busy machine.
_QUEUE_AS_JSON = """
import json, os, dvc.repo, psutil
queue = dvc.repo.Repo(_wait_for_lock=True).experiments.celery_queue
is_here = lambda x: f"{x['cwd']}/".startswith(f"{os.getcwd()}/")
processes = (x.info for x in psutil.process_iter(["cmdline", "cwd"]))
has_worker = any("queue-worker" in (x["cmdline"] or ()) and is_here(x) for x in processes)
print(json.dumps([queue.status(), has_worker or bool(queue.worker_status())], default=str))
"""
_PLAIN_DVC = "import runpy; runpy.run_module('dvc', run_name='__main__')"


def tethered(program: str, pipe: int) -> str:
    """Return this program, changed to kill its process group when the idle `pipe` closes."""
    return f"""
import os, signal, threading
watch = lambda: (os.read({pipe}, 1), os.killpg(0, signal.SIGKILL))
threading.Thread(target=watch, daemon=True).start()
{program}
"""


def _hydra_key(key: object) -> str:
    """Escape a key for `-S`. Keys cannot be quoted, so numbers and some characters are refused."""
    if isinstance(key, str) and _NO_KEY.search(key):
        raise UnderstudyError(f"DVC's -S cannot set the key {key!r}. Put it in the params file")
    return re.sub(r"[\\()\[\]{}:=, ]", r"\\\g<0>", str(key))


def _hydra(value: Any) -> str:
    """Write a value for `-S`, where unquoted text could mean a list, a sweep or a number."""
    if isinstance(value, list):
        return f"[{','.join(map(_hydra, value))}]"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_hydra_key(key)}:{_hydra(x)}" for key, x in value.items()) + "}"
    if isinstance(value, str):
        escaped = re.sub(r"(\\*)('|\$\{|$)", lambda m: m[1] * 2 + (m[2] and f"\\{m[2]}"), value)
        return f"'{escaped}'"
    return "null" if value is None else str(value).lower()


def flags(changes: Mapping[str, Any]) -> list[str]:
    """Turn changes into `-S` flags. A key is in params.yaml unless it starts with `FILE:`."""
    found = []
    for name, value in changes.items():
        file, _, key = name.rpartition(":")
        # With the file's name first, a colon in a value is not taken for one.
        found += ["-S", f"{file or layout.PARAMS}:++{key}={_hydra(value)}"]
    return found


def environment() -> dict[str, str]:
    # Stages and workers are started as `python` and `dvc`, which must be this environment's.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    return os.environ | stand_in_identity() | {"PATH": path}


def start(
    *arguments: str, log: IO[bytes] | int = subprocess.DEVNULL, is_tethered: bool = False
) -> "subprocess.Popen[bytes]":
    """Start DVC. If `is_tethered`, it and its stages end with this process, however that ends."""
    program = ("-c", tethered(_PLAIN_DVC, 0)) if is_tethered else ("-m", "dvc")
    return subprocess.Popen(
        [sys.executable, *program, "--wait-for-lock", *arguments],
        env=environment() | {"COLUMNS": "500"},
        stdin=subprocess.PIPE if is_tethered else subprocess.DEVNULL,
        stdout=log,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


def interrupt(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGINT)


def run(*arguments: str, is_tethered: bool = False) -> tuple[int, str]:
    """Run DVC to its end even after Ctrl-C, since it stashes the user's edits while it queues."""
    # Queue workers would inherit a pipe, and reading it would last as long as they do.
    with TemporaryFile() as log, start(*arguments, log=log, is_tethered=is_tethered) as process:
        try:
            process.wait()
        except KeyboardInterrupt:
            process.wait()
            raise
        log.seek(0)
        return process.returncode, log.read().decode(errors="replace")


def dvc(*arguments: str, check: bool = True) -> str:
    status, output = run(*arguments)
    if check and status:
        raise UnderstudyError(f"`dvc {' '.join(arguments[:2])}` failed: {cause_in(output)}")
    return output


def cause_in(log: str) -> str:
    """Find a failure's cause: the stage's message, else its traceback's last line, else DVC's."""
    for pattern in (r"(?:^|\s)Error: (.*)", r"^(\w*Error\b.*)", r"^ERROR: (.*)"):
        if found := re.findall(pattern, log, re.MULTILINE):
            return str(found[-1])
    return "it was stopped"


def finished_names() -> set[str]:
    """List the experiments that succeeded, since only those get a git reference."""
    references = git_output("for-each-ref", "--format=%(refname)", "refs/exps")
    return set(re.findall(r"^refs/exps/\w\w/\w{38,}/(.+)$", references, re.MULTILINE))


class QueueStatus:
    def __init__(self) -> None:
        result = subprocess.run(
            [sys.executable, "-c", _QUEUE_AS_JSON], capture_output=True, text=True
        )
        if result.returncode:
            raise UnderstudyError(f"DVC's queue cannot be read: {cause_in(result.stderr)}")
        self._tasks, self.has_worker = json.loads(result.stdout)

    def tasks(self, names: set[str], *states: str) -> dict[str, str]:
        """Map task ids to names, for the tasks that have one of these names and states."""
        found = (x for x in self._tasks if x["name"] in names and x["status"] in states)
        return {x["rev"][:7]: x["name"] for x in found}
