"""One experiment, in a temporary copy, so that not even a kill leaves its values in the params."""

import subprocess
import sys
from pathlib import Path

from ...project.console import say
from .. import FOR_WORKSPACE
from ..git import git, git_output
from .dvc_queue import environment
from .plan import Planned

_SECONDS_TO_STOP = 10
# Before the first stage, DVC warns of each output that no run has made yet.
_DVC = """
import logging, runpy
is_shown = lambda record: "No file hash info" not in record.getMessage()
logging.getLogger("dvc_data.index.checkout").addFilter(is_shown)
runpy.run_module("dvc", run_name="__main__")
"""


def _add_new_files(experiment: Planned) -> None:
    """The copy has only what git knows, and DVC would delete a params file that git does not."""
    own = (x for x in experiment.code if Path(x).resolve().is_relative_to(Path.cwd()))
    new = git_output("ls-files", "-z", "--others", "--exclude-standard", "pipeline", "stages", *own)
    if files := new.split("\0")[:-1]:
        say(f"Adding to git, so that the experiment has them: {', '.join(files)}")
        git("add", "--", *files)


def run_single(experiment: Planned, name: str | None = None) -> int:
    """Returns DVC's exit status. The last stage copies the outputs to the workspace."""
    _add_new_files(experiment)
    options = ["-n", name] if name else []
    command = [sys.executable, "-c", _DVC, "exp", "run", "--temp", *options]
    # DVC gets Ctrl-C too, and must not be left while it holds the user's edits in a stash.
    with subprocess.Popen(
        [*command, *experiment.arguments()], env=environment() | {FOR_WORKSPACE: "1"}
    ) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            try:
                process.wait(_SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:  # The signal was for this process alone.
                process.terminate()
            raise
