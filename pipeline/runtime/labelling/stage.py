"""Run PrefPPO's training with its labeller. If that is a person, the page is open meanwhile."""

from contextlib import closing

from ...core.seeds import make_generator
from ...envs.opengl import choose_opengl
from ...methods.common.recipe import open_simulator
from ...methods.preferences.config import PreferencesConfig
from ...methods.preferences.recipe import train
from ...methods.stage import Stage
from ...rewards.scripted_labeller import ScriptedLabeller
from .human_labeller import HumanLabeller


def train_with_labeller(stage: Stage) -> None:
    config = stage.config("online", PreferencesConfig)
    opengl_fault = choose_opengl() if config.teacher == "human" else None
    with open_simulator(stage, config) as env:
        if config.teacher == "human":
            with closing(HumanLabeller(env.simulator, config, opengl_fault)) as person:
                train(stage, config, env, person)
        else:
            draws = make_generator(stage.seed("teacher"), "whims")
            script = ScriptedLabeller(config.scripted, config.kept_steps, env.task.horizon, draws)
            train(stage, config, env, script)
