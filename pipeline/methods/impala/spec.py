"""IMPALA. Its levels take the place of `task`, and the first of them chooses the presets."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ...project import layout
from ..common.checks import learning_conflicts, size_conflicts
from ..common.input_digests import code_digests
from ..common.template import ON_SIMULATOR, learning_shares, named_tasks
from ..params import Params
from ..spec import Method, Request, Shares
from .config import ImpalaConfig

if TYPE_CHECKING:
    from ...core.task import Task


def _by_level(params: Params, config: ImpalaConfig) -> list[Params]:
    return [params.model_copy(update={"task": name}) for name in config.levels] or [params]


def tasks(params: Params, config: ImpalaConfig) -> list["Task"]:
    place = f"{METHOD.params_file}: levels" if config.levels else layout.PARAMS
    return [task for x in _by_level(params, config) for task in named_tasks(x, config, place)]


def _spaces(level: "Task") -> dict[str, object]:
    return {
        "observations": (level.observation_size, level.image_shape, level.observation_parts),
        "actions": (level.action_low, level.action_high, level.first_action),
    }


def conflicts(request: Request) -> Iterator[str]:
    yield from learning_conflicts(request)
    config, levels = request.config, request.tasks
    first, names = levels[0], [level.name for level in levels]
    for level in levels[1:]:
        for kind in (k for k, x in _spaces(level).items() if x != _spaces(first)[k]):
            yield f"levels: {level.name} has other {kind} than {first.name}"
    if len(set(names)) < len(names):
        yield f"levels: {max(names, key=names.count)} is listed twice"
    if config.actor_count < len(levels):
        yield f"actors: should be at least {len(levels)}, one for each level"
    held = config.actor_count * config.queue * config.envs * config.rollout_steps
    yield from size_conflicts(request, {"queue": held})
    if config.vtrace.critic.kind != "value":
        yield "vtrace.critic.kind: should be value"
    if config.vtrace.sequence_length:
        yield "vtrace.sequence_length: should be null, since rollout_steps is that length"


def shares(request: Request) -> Shares:
    config, each = request.config, _by_level(request.params, request.config)
    # No stage depends on `cluster`, since where the actors run does not change the result.
    found = learning_shares(replace(request, params=each[0]), cluster=["address"])
    del found["all"]["online"]["address"]
    code = {"code": {file: x for level in each for file, x in code_digests(level).items()}}
    found["all"] |= code | {"task": "+".join(config.levels) or request.params.task}
    for stage in ("train", "evaluate"):
        found[stage] |= code | {"levels": [level.task for level in each]}
    return found


METHOD: Method = replace(
    ON_SIMULATOR,
    package=__package__,
    title="V-trace, with actors on many levels or machines",
    config=ImpalaConfig,
    stages={"train": "runtime.ray.stage:train_on_ray", "evaluate": ".evaluate:evaluate"},
    shares=shares,
    usual_learner="vtrace",
    tasks=tasks,
    conflicts=conflicts,
)
