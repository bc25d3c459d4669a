"""A policy as one ONNX graph, with its guard, normalisation and limits inside."""

import json
from pathlib import Path

import onnx

from ..core.errors import UnderstudyError
from ..core.trail import Trail
from ..core.verdict import Verdict
from ..nets.weights import origin_header, origin_in
from .description import Description

EXPORT_VERSION = 2  # Version 2 added the guard, and takes observations less their origin.


def graph_of(policy: Description, outputs: list[str]) -> onnx.ModelProto:
    """Trace the policy to these outputs, and describe it in the graph's metadata."""
    model, actor = policy.graph(outputs), policy.actor
    config = {key: x for key, x in actor.config.items() if key != "guard"}
    header = {"kind": actor.kind, "version": EXPORT_VERSION, "config": config}
    header |= {"sample": True} if policy.samples else {}
    header |= origin_header(policy.trail, policy.verdict)
    facts: dict[str, object] = {"understudy": header, **policy.facts}
    facts |= {"state_layout": policy.controller.layout} if "next_state" in outputs else {}
    facts |= {"period": policy.period} if policy.period else {}
    onnx.helper.set_model_props(model, {key: json.dumps(x) for key, x in facts.items()})
    return model


def to_onnx(policy: Description, familiarity: bool = False) -> onnx.ModelProto:
    """Trace the policy to the outputs that an exported file has, in their documented order."""
    wanted = {
        "actions": True,
        "next_state": policy.controller.memory,
        "status": policy.controller.watches,
        "familiarity": familiarity,
    }
    return graph_of(policy, [name for name in wanted if wanted[name]])


def read_onnx_origin(path: Path) -> tuple[Trail | None, Verdict | None]:
    try:
        model = onnx.load_from_string(path.read_bytes())
        headers = (json.loads(x.value) for x in model.metadata_props if x.key == "understudy")
        return origin_in(next(headers, {}))
    except Exception as error:  # Protobuf's parsers each raise a kind of their own.
        raise UnderstudyError(f"{path}: cannot read this ONNX file ({error})") from None
