"""IMPALA's params: its levels take the place of `task`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..core.errors import UnderstudyError, blaming
from ..core.task import Task
from ..methods.impala_config import ImpalaConfig
from ..methods.online_checks import MAX_NUMBERS
from . import layout
from .online_params import Shares, listed_learners, task_and_base
from .params import Params
from .validation import validate

SOURCE = layout.params_of(ImpalaConfig.family)


def _spaces(level: Task) -> dict[str, object]:
    return {
        "observations": (level.observation_size, level.image_shape, level.observation_parts),
        "actions": (level.action_low, level.action_high, level.first_action),
    }


def _conflicts(config: ImpalaConfig, levels: Sequence[Task]) -> Iterator[str]:
    first, names = levels[0], [level.name for level in levels]
    for level in levels[1:]:
        for kind in (k for k, x in _spaces(level).items() if x != _spaces(first)[k]):
            yield f"levels: {level.name} has other {kind} than {first.name}"
    if len(set(names)) < len(names):
        yield f"levels: {max(names, key=names.count)} is listed twice"
    if config.actor_count < len(levels):
        yield f"actors: should be at least {len(levels)}, one for each level"
    held = config.actor_count * config.queue * config.envs * config.rollout_steps
    if held * first.observation_size > MAX_NUMBERS:
        yield f"queue: {held:,} observations exceed the limit of {MAX_NUMBERS:,} numbers"
    if config.vtrace.critic.kind != "value":
        yield "vtrace.critic.kind: should be value"
    if config.vtrace.sequence_length:
        yield "vtrace.sequence_length: should be null, since rollout_steps is that length"


def impala_settings(params: Params, given: Mapping[str, Any]) -> dict[str, Shares]:
    """The first level chooses the presets."""
    names = validate(ImpalaConfig, SOURCE, given).levels
    each = [params.model_copy(update={"task": name}) for name in names] or [params]
    place = f"{SOURCE}: levels" if names else layout.PARAMS
    levels, bases = zip(*(task_and_base(x, place) for x in each), strict=True)
    shared = {
        "levels": [x.task for x in each],
        "code": {file: x for base in bases for file, x in base["code"].items()},
    }
    settings: dict[str, Shares] = {}
    for name, config, shares in listed_learners(ImpalaConfig, each[0], given, SOURCE):
        with blaming(SOURCE):
            if conflicts := list(_conflicts(config, levels)):
                raise UnderstudyError("\n".join(conflicts))
        del shares["all"]["online"]["address"]
        settings[name] = {
            "all": shares["all"] | {"task": "+".join(names) or params.task, "code": shared["code"]},
            **{stage: shares[stage] | shared for stage in ("train", "evaluate")},
            # No stage depends on it: where the actors run does not change the result.
            "cluster": {"address": config.address},
        }
    return settings
