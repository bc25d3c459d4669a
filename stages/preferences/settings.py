"""What the stages of PrefPPO share. Each is run with the learner's name as its argument."""

from pathlib import Path

from pipeline.runtime.layout import Outputs

FAMILY = "preferences"


def preferences_path(outputs: Outputs) -> Path:
    return outputs.policy.with_name("preferences.h5")


def reward_model_path(outputs: Outputs) -> Path:
    return outputs.policy.with_name("reward_model.safetensors")
