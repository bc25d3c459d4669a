"""Ask about pairs of logged clips, fit a reward to the answers, and test it on further ones."""

from dataclasses import replace

from ...core.errors import UnderstudyError
from ...core.preferences import Labeller, Preferences
from ...core.seeds import make_generator
from ...core.types import Metrics, Rewards, Transitions
from ...datasets.store import read_batch
from ...project import layout
from ...rewards.reward_model import RewardModel
from ...rewards.scripted_labeller import LoggedRewardLabeller
from ...rewards.segments import LoggedSegments
from ..common.prepared_task import task_prepared_for
from ..preferences.feedback import Feedback
from ..stage import Stage
from .config import OPRLConfig


def _scripted_labeller(stage: Stage, config: OPRLConfig) -> Labeller:
    """Nothing else in OPRL reads the logged rewards."""
    rewards = read_batch(stage.root / layout.REWARDS / layout.TRAIN.name, Rewards).rewards
    if not rewards.shape[1]:
        raise UnderstudyError(
            f"teacher: {config.teacher} answers from logged rewards, and the logs lack them. "
            "Set teacher=human, or name their column in data.columns.rewards"
        )
    draws = make_generator(stage.seed("teacher"), "whims")
    return LoggedRewardLabeller(config.scripted, rewards[:, 0], draws)


def _test(model: RewardModel, unseen: Preferences) -> Metrics:
    """Only answers that choose a side can be right or wrong."""
    if not len(strict := unseen.strict):
        return {"answers": 0, "right": 0}
    right = (model.chances(strict).mean(0) - 0.5) * (strict.labels - 0.5) > 0
    return {"answers": len(strict), "right": int(right.sum())}


def _endings(asked: Preferences, logs: Transitions) -> Metrics:
    """Count the pairs in which the task ended just one clip, and how often that clip was chosen."""
    strict = asked.strict
    ends = logs.terminated[(strict.starts + strict.present.sum(-1) - 1).cpu()]
    uneven, chosen = ends[:, 0] != ends[:, 1], ends.gather(1, strict.labels.long().cpu()[:, None])
    return {"answers": int(uneven.sum()), "chosen": int(chosen[uneven].sum())}


def learn_reward(stage: Stage, person: Labeller | None = None) -> None:
    """An interrupted stage asks the same queries again, and so finds a person's answers."""
    config, task = stage.config("online", OPRLConfig), task_prepared_for(stage)
    labeller, queries = person or _scripted_labeller(stage, config), config.queries
    logs = read_batch(stage.root / layout.TRAIN, Transitions)
    logs = replace(logs, observations=logs.observations[:, : task.state_layout.motion_size])
    clips, generator = LoggedSegments(queries.segment_length, logs), stage.generator("learning")
    feedback = Feedback(task, clips, labeller, queries, config.reward_model, generator)

    fitted = queries.budget - queries.test_queries
    for asked in range(0, fitted, queries.per_round):
        feedback.ask_until(min(asked + queries.per_round, fitted))
    unseen = feedback.ask(queries.test_queries, is_uniform=True)
    assert unseen is not None
    held_out = _test(feedback.reward.model, unseen)
    feedback.learn(unseen)

    every = feedback.preferences
    if every is None or not len(every.strict):
        raise UnderstudyError(
            f"queries: all {queries.budget} were skipped or called equal, so there is no reward to "
            "learn. Another seed or queries.segment_length gives other queries"
        )
    feedback.save(stage.outputs)
    metrics = {**every.counts(), "held_out": held_out, "endings": _endings(every, logs)}
    stage.write_metrics(stage.outputs.reports / "reward.json", metrics)
