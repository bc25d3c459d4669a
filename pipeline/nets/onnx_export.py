"""A policy as one ONNX graph, with its normalisation and action bounds inside."""

import copy
import io
import json
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.trail import Trail
from ..core.verdict import Verdict
from .actor import Actor
from .controller import Controller
from .weights import origin_header, origin_in

EXPORT_VERSION = 1
_OPSET = 17


class _Graph(torch.nn.Module):
    def __init__(self, controller: Controller, familiarity: bool, sample: bool):
        super().__init__()
        self.controller, self._has_familiarity, self._sample = controller, familiarity, sample

    def forward(self, observations: Tensor, state: Tensor | None = None) -> tuple[Tensor, ...]:
        outputs = self.controller(observations, state, self._sample)[: 1 if state is None else 2]
        familiarity = [self.controller.familiarity(observations)] if self._has_familiarity else []
        return *outputs, *familiarity


def to_onnx(
    policy: Actor,
    verdict: Verdict | None = None,
    familiarity: bool = False,
    sample: bool | None = None,
    trail: Trail | None = None,
) -> onnx.ModelProto:
    """`observations` (N, O) float32 -> `actions` (N, A) float32, or (N,) int64 if discrete.

    Observations are float64 if the policy takes an origin from them.
    A policy with memory also takes `state` (N, memory), zeros at first, and gives `next_state`.
    The last output is `familiarity` (N,), if it is asked for.
    Without `sample`, it acts as the policy was delivered.
    """
    sample = policy.samples if sample is None else sample
    controller = Controller(copy.deepcopy(policy).cpu())
    widths, outputs = {"observations": controller.window.observation_size}, ["actions"]
    if controller.memory:
        widths["state"] = controller.memory
        outputs.append("next_state")
    outputs += ["familiarity"] if familiarity else []
    graph, dtypes = io.BytesIO(), {"observations": controller.centring.dtype}
    # The tracing exporter is deprecated, but unlike its successor it needs no further package.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Graph(controller, familiarity, sample),
            tuple(torch.zeros(2, n, dtype=dtypes.get(name)) for name, n in widths.items()),
            graph,  # type: ignore[arg-type]
            input_names=list(widths),
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in (*widths, *outputs)},
            opset_version=_OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(graph.getvalue())
    header = {"kind": policy.kind, "version": EXPORT_VERSION, "config": policy.config}
    header |= {"sample": True} if sample else {}
    header |= origin_header(trail, verdict)
    period = {"period": str(policy.config["period"])} if "period" in policy.config else {}
    columns = {key: json.dumps(x) for key, x in controller.description().items()}
    onnx.helper.set_model_props(model, {"understudy": json.dumps(header), **period, **columns})
    return model


def read_onnx_origin(path: Path) -> tuple[Trail | None, Verdict | None]:
    try:
        model = onnx.load_from_string(path.read_bytes())
        headers = (json.loads(x.value) for x in model.metadata_props if x.key == "understudy")
        return origin_in(next(headers, {}))
    except Exception as error:  # Protobuf's parsers each raise a kind of their own.
        raise UnderstudyError(f"{path}: cannot read this ONNX file ({error})") from None
