"""The real DVC in the tests' own process, with its stages, so that no library is imported twice.

The stages run this checkout's code, and not the project's copy of it.
"""

import io
import os
from contextlib import chdir, redirect_stdout
from unittest import mock

from dvc.cli import main
from dvc.stage.exceptions import StageCmdFailedError

from pipeline.runtime.driver.quick_dvc import alone_in_a_copy, parsing_once
from tests.compatibility.tiny_runs import run_command
from tests.projects import IDENTITY


def dvc(project, *arguments, status=0):
    """Returns the stages that really ran, by DVC's names, and what they and DVC printed."""
    ran = []

    def run(_shell, command, cwd, env, **_):
        ran.append(env.pop("DVC_STAGE"))  # With it, a stage would leave a thread that watches DVC.
        with chdir(cwd), mock.patch.dict(os.environ, env):
            try:
                run_command(command)
            except SystemExit as end:
                print(end)
                raise StageCmdFailedError(command, 1) from None

    with (
        chdir(project),
        mock.patch.dict(os.environ, IDENTITY),
        mock.patch("dvc.stage.run._run", run),
        parsing_once(),
        redirect_stdout(io.StringIO()) as printed,
    ):
        assert main(list(map(str, arguments))) == status, printed.getvalue()
    return ran, printed.getvalue()


def keep_train_in_this_process(monkeypatch):
    """`understudy train` then does all that it usually does, except to start a process for DVC."""

    def run(arguments, folder, variables):
        with mock.patch.dict(os.environ, variables), alone_in_a_copy():
            dvc(folder, *arguments)
        return 0

    monkeypatch.setattr("pipeline.runtime.sweeps.single.run_in_foreground", run)
