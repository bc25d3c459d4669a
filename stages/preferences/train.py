"""Explore, then learn a reward from a teacher's labels and a policy from that reward."""

import sys
from contextlib import ExitStack

from pipeline.core.preferences import Teacher
from pipeline.core.seeds import make_generator
from pipeline.core.task import Task
from pipeline.datasets.store import write_tensors
from pipeline.envs.opengl import choose_opengl
from pipeline.envs.recorder import Recorder
from pipeline.methods.preferences import PreferenceTraining
from pipeline.methods.preferences_config import PreferencesConfig
from pipeline.rewards.scripted_teacher import ScriptedTeacher
from pipeline.runtime.human_teacher import HumanTeacher
from pipeline.runtime.stage import Stage
from stages.online.settings import run_online_stage
from stages.online.train import follow
from stages.preferences.settings import FAMILY, preferences_path, reward_model_path


def main(stage: Stage) -> None:
    config, cleanup = stage.config("online", PreferencesConfig), ExitStack()
    opengl_fault = choose_opengl() if config.teacher == "human" else None

    def teacher(task: Task, env: Recorder) -> Teacher:
        if config.teacher == "human":
            return cleanup.enter_context(HumanTeacher(task, env.simulator, config, opengl_fault))
        whims = make_generator(stage.seed("teacher"), "whims")
        return ScriptedTeacher(config.scripted, config.kept_steps, task.horizon, whims)

    def recipe(task: Task, env: Recorder) -> PreferenceTraining:
        generator = stage.generator("learning")
        return PreferenceTraining(task, env, config, teacher(task, env), generator)

    with cleanup:
        feedback = follow(stage, config, recipe).feedback
    assert feedback.preferences is not None
    write_tensors(preferences_path(stage.outputs), feedback.preferences)
    feedback.reward.model.save(reward_model_path(stage.outputs))


if __name__ == "__main__":
    run_online_stage("train", main, sys.argv[1], FAMILY)
