"""What GAIL's stages hand to each other."""

from pathlib import Path

from ...core.types import Demonstrations
from ...datasets.store import read_batch
from ...project.layout import Outputs
from ..stage import Stage


def baseline_path(outputs: Outputs) -> Path:
    return outputs.policy.with_name("bc_expert.safetensors")


def read_expert_pairs(stage: Stage) -> Demonstrations:
    return read_batch(stage.outputs.expert, Demonstrations, stage.device)
