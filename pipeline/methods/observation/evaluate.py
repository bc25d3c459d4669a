"""Measure the best policy, and count the simulator's steps that training took."""

from ...project.curves import read_curves
from ..common import evaluate as shared
from ..stage import Stage


def evaluate(stage: Stage) -> None:
    shared.evaluate(stage, env_steps=int(read_curves(stage.outputs)["train"][-1]["env_steps"]))
