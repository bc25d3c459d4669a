"""One experiment, in a temporary copy, so that not even a kill leaves its values in the params."""

import signal
import subprocess
import sys
from pathlib import Path

from .. import FOR_WORKSPACE
from ..git import git_output
from .dvc_queue import environment
from .plan import Planned


def run_single(experiment: Planned, name: str | None = None) -> int:
    """Returns DVC's exit status. The last stage copies the outputs to the workspace."""
    own = (
        "pipeline",
        "stages",
        *(x for x in experiment.code if Path(x).resolve().is_relative_to(Path.cwd())),
    )
    unknown = git_output("ls-files", "-z", "--others", "--exclude-standard", "--", *own)
    tracked = {x for file in git_output("ls-files", "-z").split("\0") for x in Path(file).parents}
    # DVC copies a folder only if the copy lacks it, and a file only if the copy has its folder.
    paths = (Path(x) for x in unknown.split("\0") if x)
    tops = {next(x for x in (*reversed(path.parents), path) if x not in tracked) for path in paths}
    options = [*(["-n", name] if name else []), *(f"--copy-paths={x}" for x in sorted(tops))]
    command = [sys.executable, "-m", "dvc", "exp", "run", "--temp", *options]
    # DVC gets Ctrl-C too, and must not be left while it holds the user's edits in a stash.
    with subprocess.Popen(
        [*command, *experiment.arguments()], env=environment() | {FOR_WORKSPACE: "1"}
    ) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)
            process.wait()
            raise
