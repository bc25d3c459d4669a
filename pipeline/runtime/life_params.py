"""The planning pipeline's params: `seed` and `threads` from params.yaml, and a file of its own."""

from collections.abc import Mapping
from typing import Any

from ..core.errors import blaming
from ..core.references import source_files
from ..envs.scenes import scene_named
from ..methods.life_config import LifeConfig
from . import layout
from .digests import file_digest
from .online_params import PRESETS, Shares, require_learners
from .params import Params
from .validation import read_yaml, validate

LIFE_PARAMS = layout.params_of("planning")
_SECTIONS = {
    "mppi": ("mppi",),
    "polo": ("mppi", "values"),
    "aop": ("mppi", "values", "prior", "adaptive"),
    "vpg": ("rehearsal", "vpg"),
    "ppo": ("rehearsal", "ppo"),
}


def life_settings(params: Params, given: Mapping[str, Any]) -> dict[str, Shares]:
    chosen = validate(LifeConfig, LIFE_PARAMS, given)
    require_learners(chosen.learners, LifeConfig, LIFE_PARAMS)
    with blaming(LIFE_PARAMS):
        scene_named(scene := chosen.scene)
    tuned = read_yaml(PRESETS)["scenes"].get(scene, {})
    shared = params.model_dump(include={"seed", "threads"}) | {"task": scene}
    shared["code"] = {str(x): file_digest(x) for x in source_files(scene)} if ":" in scene else {}
    settings: dict[str, Shares] = {}
    for name in chosen.learners:
        config = validate(LifeConfig, LIFE_PARAMS, tuned.get("all", {}), tuned.get(name, {}), given)
        values = config.model_dump(include={"scene", "steps", "goals", *_SECTIONS[name]})
        share = {"method": f"planning-{name}", "learner": name, **shared, "online": values}
        settings[name] = dict.fromkeys(("all", "train", "evaluate"), share)
    return settings
