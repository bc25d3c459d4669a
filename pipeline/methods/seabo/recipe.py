"""SEABO's stages."""

from ...evaluation.labels import POLICIES
from ...nets.policy import read_policy
from ...project import layout
from ..common.evaluate import evaluate_offline
from ..common.nearest_expert import seabo
from ..common.prepared_task import task_prepared_for
from ..stage import Stage
from .config import SEABOConfig


def train(stage: Stage) -> None:
    """No simulator is used, and the delivered policy is the last."""
    config = stage.config("online", SEABOConfig).iql
    stage.train("train", training := seabo(stage, task_prepared_for(stage), config), config.updates)
    training.policy.save(stage.outputs.policy)


def evaluate(stage: Stage) -> None:
    paths = {name: stage.root / layout.policy_path(name) for name in POLICIES[1:]}
    evaluate_offline(stage, lambda _: {k: read_policy(x) for k, x in paths.items() if x.exists()})
