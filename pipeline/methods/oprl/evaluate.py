"""Measure the policy beside the two clones, if there is a simulator."""

from ...nets.stored_actors import read_actor
from ...project import layout
from ..common.evaluate import evaluate_offline
from ..stage import Stage
from .files import chosen_clone_path
from .verdict import CHOSEN_CLONE, LOGS_CLONE


def evaluate(stage: Stage) -> None:
    paths = {
        CHOSEN_CLONE: chosen_clone_path(stage.outputs),
        LOGS_CLONE: stage.root / layout.policy_path(LOGS_CLONE),
    }
    evaluate_offline(stage, lambda _: {name: read_actor(x) for name, x in paths.items()})
