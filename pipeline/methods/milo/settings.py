"""Each stage's share of params.yaml."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...project.validation import AUTO, read_yaml
from ..common.input_digests import code_digests, data_digest, teacher_digests
from ..params import Params
from ..spec import Shares
from ..stage import Inputs

PRESETS = Path(__file__).with_name("presets.yaml")
_COMPUTE = ("seed", "device", "threads")
STAGE_KEYS = {
    "collect": ("task", "seed", "threads", "collect"),
    "prepare": ("task", "seed", "threads", "data"),
    "ensemble": (*_COMPUTE, "ensemble"),
    "threshold": ("device", "threads", "threshold"),
    "warmstart": ("task", *_COMPUTE, "warmstart"),
    "baselines": ("task", *_COMPUTE, "baselines"),
    "optimize": ("task", *_COMPUTE, "reward", "optimize", "monitor"),
    "evaluate": ("task", "seed", "threads", "evaluate"),
}
# Not among the keys above, which dvc.yaml declares: a params.yaml need not have these sections.
_NEED_SYSTEM = ("collect", "prepare", "warmstart", "optimize", "evaluate")
_NEED_GOAL = _NEED_SYSTEM[1:]
ADAPTED = ("ensemble", "threshold", "warmstart", "baselines", "optimize")


def _not_set_by(values: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _not_set_by(x, layer[key])
        if isinstance(x, Mapping) and layer.get(key, AUTO) != AUTO
        else x
        for key, x in values.items()
        if isinstance(x, Mapping) or layer.get(key, AUTO) == AUTO
    }


def adaptations(params: Params, given: Mapping[str, Any]) -> dict[str, Any]:
    """For each trait that the data may turn out to have, the values that would change."""
    traits = read_yaml(PRESETS)["traits"] if params.preset == "default" else {}
    return {trait: _not_set_by(values, given) for trait, values in traits.items()}


def stage_settings(
    params: Params, adaptations: Mapping[str, Any], inputs: Inputs | None = None
) -> Shares:
    paths, inputs = (
        {"offline": params.data.offline, "expert": params.data.expert},
        inputs or Inputs(),
    )
    roles, values = [role for role, path in paths.items() if path is None], params.model_dump()
    roles = roles if params.has_expert else []
    shares = {stage: {key: values[key] for key in keys} for stage, keys in STAGE_KEYS.items()}
    shares["prepare"]["sha256"] = {
        x: data_digest(x, path, inputs) for x, path in paths.items() if path
    }
    shares["collect"] |= {"roles": roles, "sha256": teacher_digests(params, roles, inputs)}
    for stage in ADAPTED:
        own = {
            trait: {key: x for key, x in changes.items() if key in STAGE_KEYS[stage]}
            for trait, changes in adaptations.items()
        }
        shares[stage]["adaptations"] = {trait: x for trait, x in own.items() if x}
    for stage in _NEED_SYSTEM:
        shares[stage] |= {"system": values["system"], "code": code_digests(params)}
    for stage in _NEED_GOAL:
        shares[stage]["goal"] = values["goal"]
    shares["warmstart"]["learner"] = params.optimize.learner
    shares["optimize"]["objective"] = values["objective"]
    shares["prepare"] |= {"has_expert": params.has_expert, "check": values["check"]}
    for stage in ("prepare", "warmstart"):
        shares[stage]["model_only"] = params.model_only
    return shares
