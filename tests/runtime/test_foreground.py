"""What `understudy train` shows while DVC works, and how it stops."""

import os
import signal
import subprocess
import sys
import time

import pytest
from dvc.utils.cli_parse import to_path_overrides
from dvc.utils.hydra import apply_overrides
from hypothesis import example, given
from hypothesis import strategies as st
from mlflow.utils.validation import _validate_metric_name, _validate_param_name

from pipeline.core.errors import UnderstudyError
from pipeline.project import console
from pipeline.project.validation import read_yaml
from pipeline.runtime.sweeps.dvc_queue import flags
from pipeline.runtime.sweeps.single import set_params
from pipeline.runtime.tracking.runs import _as_params, _legal
from tests.projects import ROOT

# Like DVC, it ignores Ctrl-C while a stage runs. Its stage does too, as one that is just ending.
DEAF_DVC = """
import signal, subprocess
signal.signal(signal.SIGINT, signal.SIG_IGN)
subprocess.run("echo started; sleep 60", shell=True)
"""
COMMAND = """
import sys
import pipeline.runtime.sweeps.foreground as x
x._SECONDS_TO_STOP, x._QUICK_DVC = 0.1, sys.argv[1]
x.run_in_foreground([], ".", {})
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_dvc_and_its_stage_end_with_the_command(stop):
    command = sys.executable, "-c", COMMAND, DEAF_DVC
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "started\n"
        os.kill(process.pid, stop)
        # The pipe closes only when the stage has gone too.
        assert process.communicate(timeout=20)[0] == "" and process.returncode


def test_a_silent_phase_shows_that_it_is_alive_and_a_talking_one_adds_nothing(capsys):
    with console.heartbeat("reading", 0.05):
        time.sleep(0.3)
    assert capsys.readouterr().err.count("reading: still at work") > 1
    with console.heartbeat("fit", 0.05), console.progress_bar("steps", 5, "step"):
        time.sleep(0.3)
    assert (printed := capsys.readouterr().err).count("0/5") > 3 and "still" not in printed
    with console.heartbeat("talking", 0.5):
        for _ in range(30):
            console.say(".")
            time.sleep(0.02)
    assert "still" not in capsys.readouterr().err


@given(
    st.text(
        st.characters(min_codepoint=32, max_codepoint=250).filter(str.isprintable),
        min_size=1,
        max_size=12,
    )
)
@example("encoder [counts]")
@example("/joint//1/")
@example("a.b, c: {d}")
def test_any_column_name_is_a_key_for_train_for_mlflow_and_for_a_sweep(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    changes, file = {"params.yaml:system.angles": {name: 4096}}, tmp_path / "params.yaml"
    expected = {"system": {"angles": {name: 4096}}}
    file.write_text("system: {angles: null}")
    set_params(tmp_path, changes)
    assert read_yaml(file) == expected

    (param,) = _as_params(expected)
    _validate_param_name(param.key)
    _validate_metric_name(_legal(name))
    assert "4096" in param.value

    try:
        overrides = to_path_overrides(flags(changes)[1:])["params.yaml"]
    except UnderstudyError as error:
        assert "Put it in the params file" in str(error) and name != "encoder [counts]"
    else:
        file.write_text("system: {angles: null}")
        apply_overrides(file, overrides)
        assert read_yaml(file) == expected
