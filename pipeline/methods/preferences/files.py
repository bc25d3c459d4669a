"""What PrefPPO keeps beside its policy."""

from pathlib import Path

from ...project.layout import Outputs


def preferences_path(outputs: Outputs) -> Path:
    return outputs.policy.with_name("preferences.h5")


def reward_model_path(outputs: Outputs) -> Path:
    return outputs.policy.with_name("reward_model.safetensors")
