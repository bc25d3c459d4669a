"""Run PrefPPO's training, with the page open if a person labels."""

from contextlib import ExitStack

from ...envs.opengl import choose_opengl
from ...methods.preferences.config import PreferencesConfig
from ...methods.preferences.recipe import train
from ...methods.stage import Stage
from .human_labeller import HumanLabeller


def train_with_labeller(stage: Stage) -> None:
    config = stage.config("online", PreferencesConfig)
    if config.teacher != "human":
        train(stage)
        return
    opengl_fault = choose_opengl()
    with ExitStack() as page:
        train(
            stage,
            lambda task, env: page.enter_context(HumanLabeller(task, env, config, opengl_fault)),
        )
