"""Run OPRL's queries, with the page open if a person labels."""

from contextlib import closing

from ...methods.common.prepared_task import task_prepared_for
from ...methods.oprl.config import OPRLConfig
from ...methods.oprl.reward import learn_reward
from ...methods.stage import Stage
from .page_labeller import PageLabeller


def learn_reward_with_labeller(stage: Stage) -> None:
    config = stage.config("online", OPRLConfig)
    if config.teacher != "human":
        learn_reward(stage)
        return
    person = PageLabeller(task_prepared_for(stage), config.page, config.queries.budget)
    with closing(person):
        learn_reward(stage, person)
