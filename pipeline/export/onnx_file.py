"""A policy as one ONNX graph, with its guard, normalisation and limits inside."""

import json
from pathlib import Path

import onnx
import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.trail import Trail
from ..core.verdict import Verdict
from ..nets.weights import origin_header, origin_in
from .description import Description
from .graph import traced

EXPORT_VERSION = 2  # Version 2 added the guard, and takes observations less their origin.


class _Graph(torch.nn.Module):
    def __init__(self, policy: Description, outputs: list[str]):
        super().__init__()
        self.controller, self._sample, self._outputs = policy.controller, policy.samples, outputs

    def forward(self, observations: Tensor, state: Tensor | None = None) -> tuple[Tensor, ...]:
        controller = self.controller
        if state is None:
            results = controller.screened_step(observations, None, self._sample)
        else:
            results = controller.step(observations, state, self._sample)
        found = dict(zip(("actions", "next_state", "status"), results, strict=True))
        found["mode"] = found["status"][:, 0]
        if "familiarity" in self._outputs:
            found["familiarity"] = controller.familiarity(observations)
        return tuple(found[name] for name in self._outputs)


def graph_of(policy: Description, outputs: list[str]) -> onnx.ModelProto:
    """It takes `state` if it gives `next_state`. Without that, each row is a first step."""
    controller, actor = policy.controller, policy.actor
    inputs = {"observations": len(policy.observations)}
    inputs |= {"state": controller.memory} if "next_state" in outputs else {}
    model = traced(_Graph(policy, outputs), inputs, outputs)
    config = {key: x for key, x in actor.config.items() if key != "guard"}
    header = {"kind": actor.kind, "version": EXPORT_VERSION, "config": config}
    header |= {"sample": True} if policy.samples else {}
    header |= origin_header(policy.trail, policy.verdict)
    facts: dict[str, object] = {"understudy": header, **controller.description()}
    facts |= {"state_layout": controller.layout} if "state" in inputs else {}
    facts |= {"period": policy.period} if policy.period else {}
    onnx.helper.set_model_props(model, {key: json.dumps(x) for key, x in facts.items()})
    return model


def to_onnx(policy: Description, familiarity: bool = False) -> onnx.ModelProto:
    """Trace `observations` and `state` to `actions`, `next_state` and `status`, if it is offline.

    Any other has a state only if it has a GRU, and no `status`. `familiarity` comes last.
    """
    controller = policy.controller
    wanted = {"next_state": controller.memory, "status": controller.watches}
    return graph_of(
        policy, ["actions", *(x for x in wanted if wanted[x]), *["familiarity"] * familiarity]
    )


def read_onnx_origin(path: Path) -> tuple[Trail | None, Verdict | None]:
    try:
        model = onnx.load_from_string(path.read_bytes())
        headers = (json.loads(x.value) for x in model.metadata_props if x.key == "understudy")
        return origin_in(next(headers, {}))
    except Exception as error:  # Protobuf's parsers each raise a kind of their own.
        raise UnderstudyError(f"{path}: cannot read this ONNX file ({error})") from None
