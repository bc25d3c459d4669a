"""`understudy inspect`, `export` and `render`, and the policy outside the project."""

import ctypes.util
import json
import shutil
import sys

import mlflow
import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pipeline.api.policy import load_policy
from pipeline.core.errors import UnderstudyError
from pipeline.core.task import Task
from pipeline.envs.camera import Camera
from pipeline.envs.opengl import choose_opengl
from pipeline.envs.tasks import TASKS
from pipeline.nets.policy import policy_for
from tests import layouts
from tests.projects import ROOT, command, query, understudy


def test_inspect(tmp_path, capsys):
    episodes = layouts.random_episodes([4, 6], action_size=1)
    episodes[0].actions[:3, 0] = 1.5, -2, 5.1
    for e in episodes:
        e.states[:, 1], e.rewards[:] = 8.32, 1
    layouts.stable_baselines(tmp_path / "x", episodes)
    understudy(tmp_path, "inspect", "x", "--json", "--task", "Pendulum-v1")
    facts = json.loads(capsys.readouterr().out)
    expected = {"format": "stable_baselines", "episodes": 2, "steps": 10, "transitions": 8}
    expected |= {"mean_return": 5, "clipped_actions": 1, "constant_columns": [1]}
    assert {key: facts[key] for key in expected} == expected and "clipped" in facts["warnings"][0]
    understudy(tmp_path, "inspect", "x")
    printed = capsys.readouterr().out
    assert "2, of 4 to 6 steps" in printed and "Clipped" not in printed
    with pytest.raises(SystemExit, match=r"Error: x: it has 3 observation .* has 11 and 3"):
        understudy(tmp_path, "inspect", "x", "--task", "hopper")


def test_inspect_takes_the_projects_column_names(tmp_path, capsys):
    (tmp_path / "log.csv").write_text("angle,torque\n1,0.5\n2,0.5\n")
    (tmp_path / "params.yaml").write_text(
        "data: {other: 1, columns: {observations: angle, actions: torque}}"
    )
    understudy(tmp_path, "inspect", "log.csv")
    assert "1 column: angle" in capsys.readouterr().out


@pytest.mark.parametrize("first_action", [None, -1])
@settings(max_examples=5)
@given(st.integers(1, 20), st.integers(2, 6), st.integers(0, 99))
def test_onnxruntime_reproduces_the_actions(tmp_path, first_action, observations, actions, seed):
    generator = torch.Generator().manual_seed(seed)
    task = Task(
        "", "", observations, (-2.0,) * actions, (0.4,) * actions, 1, first_action=first_action
    )
    net = policy_for(task, [64, 64], generator)
    net.net.weights[-1].data *= 200
    # Far from zero, with a column that was constant in training.
    net.normaliser.set(torch.full((observations,), 100.0), torch.arange(observations) / 3)
    net.save(tmp_path / "weights")
    understudy(tmp_path, "export", "out/p.onnx", "--policy", "weights")
    rows = (
        100
        + torch.randn(200, observations, generator=generator) * torch.logspace(-1, 3, 200)[:, None]
    )
    (found,) = onnxruntime.InferenceSession(tmp_path / "out/p.onnx").run(
        None, {"observations": rows.numpy()}
    )
    expected = net.act(rows)[0]
    expected = expected if first_action is None else expected.argmax(1) + first_action
    np.testing.assert_allclose(found, expected, atol=1e-5, rtol=0)
    np.testing.assert_array_equal(load_policy(tmp_path / "weights").act(rows.numpy()), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export"], "Start one with `understudy train`"),
        (["export", "policy.safetensors"], "must end in .onnx"),
        (["render"], "Start one with `understudy train`"),
        (["render", "-o", "film.avi"], "must end in .gif"),
        (["inspect", "absent.h5"], "absent.h5: No such file"),
    ],
)
def test_commands_say_what_is_missing(tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=f"^Error: .*{message}"):
        understudy(tmp_path, *arguments)


def test_the_rows_model_loads_with_mlflow_alone(finished, monkeypatch):
    ((run_id,),) = query(finished, "SELECT run_uuid FROM tags WHERE key = 'understudy.results'")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{finished}/mlflow.db")
    rows = np.random.default_rng(0).normal(size=(7, 3))
    model = mlflow.pyfunc.load_model(f"runs:/{run_id}/policy")
    expected = load_policy(finished / "data/models/policy.safetensors").act(rows)
    for typed in (rows, rows.astype(np.float32)):
        np.testing.assert_allclose(model.predict(typed)["actions"], expected, atol=1e-5)


def test_render_puts_three_moving_panels_side_by_side(finished, tmp_path, monkeypatch):
    project = shutil.copytree(finished, tmp_path / "copy")
    # A pendulum is drawn without OpenGL, and the search for one starts processes.
    monkeypatch.setattr("pipeline.envs.opengl.choose_opengl", lambda: None)
    understudy(project, "render", "--steps", "10", "--size", "64")
    with Image.open(project / "video.gif") as video:
        assert (video.size, video.n_frames) == ((192, 84), 5)
        first = np.array(video.convert("L"))[20:]
        video.seek(4)
        moved = first != np.array(video.convert("L"))[20:]
    assert all(panel.any() for panel in np.hsplit(moved, 3))


FILM_HOPPER = """
import sys
from pathlib import Path
from pipeline.envs.opengl import choose_opengl
from pipeline.runtime.driver.process import run_command
fault = choose_opengl()
from pipeline.envs.camera import Camera
from pipeline.envs.play import RandomPolicy, play
from pipeline.envs.tasks import TASKS
from pipeline.evaluation.video import side_by_side, write_video

def main():
    task = TASKS["hopper"]
    camera = Camera(task, 48, 11, 0, fault)
    recorded = next(play(task, RandomPolicy(task), 1, 0, True)).observations.numpy()
    films = {"played": camera.film(RandomPolicy(task)), "posed": camera.replay(recorded)}
    write_video(Path(sys.argv[1]), side_by_side(films, 48), 25)

run_command(main)
"""


def test_without_opengl_it_says_what_to_install(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "absent")
    with pytest.raises(UnderstudyError, match="apt install libosmesa6"):
        Camera(TASKS["hopper"], 48, 11, 0, choose_opengl())


FOLLOW_CHEETAH = """
from itertools import zip_longest
import numpy as np

sprint = np.zeros((3, 17))
sprint[:, 8] = 203
camera = Camera(TASKS["halfcheetah"], 48, 3, 0, fault)
*_, ((picture, _), _) = zip_longest(camera.replay(sprint), camera.replay(sprint[:1]))
print((picture[..., 0].astype(int) - picture[..., 2] > 40).sum())
"""


@pytest.mark.skipif(
    not (ctypes.util.find_library("OSMesa") and shutil.which("ffmpeg")),
    reason="needs libosmesa6 and ffmpeg",
)
def test_mujoco_is_filmed_to_mp4_and_the_camera_follows_a_body_after_another_film_has_ended(
    tmp_path,
):
    video = tmp_path / "a film.mp4"
    printed = command(ROOT, sys.executable, "-c", FILM_HOPPER + FOLLOW_CHEETAH, video)
    assert int(printed.split()[-1]) > 10  # These are the cheetah's brown pixels.
    entries = ("-show_entries", "stream=width,height,nb_frames", "-of", "csv=p=0", "-v", "error")
    assert command(tmp_path, "ffprobe", *entries, video).strip() == "96,68,3"


@pytest.mark.parametrize("name", ["params.yaml", "stages", "data/teachers"])
def test_init_never_overwrites(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(SystemExit, match=f"nothing was written.*{name}"):
        understudy(tmp_path, "init", ".")
    assert {path: path.read_text() for path in tmp_path.rglob("*") if path.is_file()} == {
        tmp_path / name: "mine"
    }


def test_init_leaves_other_files_and_an_existing_history_alone(tmp_path):
    (tmp_path / "logs.csv").write_text("mine")
    command(tmp_path, "git", "init")
    command(tmp_path, "git", "commit", "--allow-empty", "-m", "Mine")
    understudy(tmp_path, "init", ".")
    assert command(tmp_path, "git", "log", "--format=%s") == "Mine\n"
    status = command(tmp_path, "git", "status", "--short")
    assert "?? logs.csv" in status and "A  dvc.yaml" in status
