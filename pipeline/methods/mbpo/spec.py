"""MBPO."""

from collections.abc import Iterator
from dataclasses import replace

from ..common.checks import vector_conflicts
from ..common.template import ON_SIMULATOR
from ..spec import Request
from .config import MBPOConfig

_FIRST_MODEL_STEPS = 10


def conflicts(request: Request) -> Iterator[str]:
    yield from vector_conflicts(request)
    if min(request.config.sac.warmup_steps, request.config.sac.buffer_size) < _FIRST_MODEL_STEPS:
        yield f"sac.warmup_steps, sac.buffer_size: the model needs {_FIRST_MODEL_STEPS} steps"


METHOD = replace(
    ON_SIMULATOR,
    package=__package__,
    title="SAC inside a model, for an expensive simulator",
    config=MBPOConfig,
    usual_learner="sac",
    conflicts=conflicts,
)
