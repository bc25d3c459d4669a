"""BCO, ABCO and IUPE, each of which is also a method by its own name."""

import importlib.util
from collections.abc import Iterator
from dataclasses import replace

from ..common.checks import MAX_NUMBERS
from ..common.template import IMITATING, beside_policy, split_settings, with_demonstrations
from ..spec import Request, Shares, learners_of
from .config import ObservationConfig

# Attention compares each entry with every other.
_MAX_ATTENDED = 512


def conflicts(request: Request) -> Iterator[str]:
    config, task = request.config, request.tasks[0]
    for name, net in (("inverse", config.inverse), ("policy", config.policy)):
        if net.encoder != "mlp" and not task.image_shape:
            yield f"{name}.encoder: {net.encoder} needs pictures, and {task.name} shows vectors"
        elif net.encoder == "timm" and not importlib.util.find_spec("timm"):
            yield f"{name}.encoder: timm is an extra: pip install timm"
        if net.encoder == "mlp" and net.attention and task.observation_size > _MAX_ATTENDED:
            yield f"{name}.attention: with mlp it takes observations of {_MAX_ATTENDED} numbers"
    counts = config.model_dump(include={"random_episodes", "episodes"})
    for key, count in (counts | {"success.trial_episodes": config.success.trial_episodes}).items():
        if count * task.horizon * task.observation_size > MAX_NUMBERS:
            yield f"{key}: {count:,} episodes may exceed the limit of {MAX_NUMBERS:,} numbers"


def shares(request: Request) -> Shares:
    values = request.config.model_dump(exclude={"learners"})
    own = split_settings(request, values, prepare=["demonstrations"], evaluate=["evaluation"])
    return with_demonstrations(request, own, beside_policy(request, "last", "first"))


METHOD = replace(
    IMITATING,
    package=__package__,
    title="Imitation of states or pictures alone",
    config=ObservationConfig,
    stages={
        "prepare": "methods.common.demonstrations:prepare_states",
        "train": ".recipe:train",
        "evaluate": ".evaluate:evaluate",
    },
    shares=shares,
    usual_learner="iupe",
    other_names={name: name for name in learners_of(ObservationConfig)},
    label="{learner}",
    shared_presets=(),
    traits=lambda config, learner: (),
    conflicts=conflicts,
)
