"""Score a project's policies apart from it: exported, then run by ONNX Runtime and Gymnasium."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.envs.config import PRESET_IDS, PRESET_KWARGS
from pipeline.evaluation.labels import POLICIES
from pipeline.evaluation.returns import score
from pipeline.project import layout

_EPISODES = 50
Act = Callable[
    [Any, Any], tuple[Any, Any]
]  # An observation and a state give an action and a state.


def score_exports(project: Path, task: str, seed: int, recorded: dict[str, Any]) -> dict[str, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import gymnasium
    import onnxruntime

    env = gymnasium.make(PRESET_IDS.get(task, task), **PRESET_KWARGS.get(task, {}))
    env.action_space.seed(seed)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def episode_return(act: Act, episode: int) -> float:
        observation, total, ended = env.reset(seed=seed * _EPISODES + episode)[0], 0.0, False
        state = None
        while not ended:
            action, state = act(observation, state)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + float(reward), terminated or truncated
        return total

    def exported(name: str) -> Act:
        export = ["export", f"{name}.onnx", "--policy", str(layout.policy_path(name))]
        export.append("--allow-untrusted")
        command = [sys.executable, "-m", "pipeline.cli", *export]
        subprocess.run(command, cwd=project, check=True, stdout=subprocess.DEVNULL)
        session = onnxruntime.InferenceSession(project / f"{name}.onnx", options)
        width = session.get_inputs()[1].shape[1]

        def act(observation: Any, state: Any) -> tuple[Any, Any]:
            state = np.zeros((1, width), np.float32) if state is None else state
            feed = {"observations": observation[None].astype(np.float32), "state": state}
            actions, state, _ = session.run(None, feed)
            return actions[0], state

        return act

    actors = {x: exported(x) for x in POLICIES if (project / layout.policy_path(x)).exists()}
    actors["random"] = lambda *_: (env.action_space.sample(), None)
    returns = recorded | {
        name: statistics.fmean(episode_return(act, episode) for episode in range(_EPISODES))
        for name, act in actors.items()
    }
    scores = {k: score(x, returns["random"], returns["expert"]) for k, x in returns.items()}
    return {"return": returns, "score": scores}
