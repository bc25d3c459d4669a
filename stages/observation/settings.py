"""What these stages share. Each is run with the learner's name as its argument."""

from pathlib import Path

from pipeline.runtime.layout import Outputs

FAMILY = "observation"


def weights_path(outputs: Outputs, name: str) -> Path:
    return outputs.policy.with_stem(name)
