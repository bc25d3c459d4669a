"""What the GAIL stages share. Each is run with the learner's name as its argument."""

from collections.abc import Callable
from pathlib import Path

from pipeline.core.types import Demonstrations
from pipeline.datasets.store import read_batch
from pipeline.runtime.layout import Outputs
from pipeline.runtime.stage import Stage
from stages.online.settings import run_online_stage

FAMILY = "gail"


def expert_path(outputs: Outputs) -> Path:
    return outputs.expert


def summary_path(outputs: Outputs) -> Path:
    return outputs.expert_summary


def baseline_path(outputs: Outputs) -> Path:
    return outputs.policy.with_name("bc_expert.safetensors")


def read_expert_pairs(stage: Stage) -> Demonstrations:
    return read_batch(expert_path(stage.outputs), Demonstrations, stage.device)


def run_gail_stage(name: str, main: Callable[[Stage], None], learner: str) -> None:
    run_online_stage(name, main, learner, FAMILY)
