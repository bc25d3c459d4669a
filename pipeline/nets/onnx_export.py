"""A policy as one ONNX graph, with its normalisation and action bounds inside."""

import copy
import io
import json
import warnings
from dataclasses import asdict

import onnx
import torch

from ..core.verdict import Verdict
from .actor import Actor

EXPORT_VERSION = 1
_OPSET = 17


class _WithState(torch.nn.Module):
    def __init__(self, policy: Actor):
        super().__init__()
        self.policy = policy

    def forward(self, observations: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, ...]:
        features = self.policy.features(observations, state)
        return self.policy.command(features), features


def to_onnx(policy: Actor, verdict: Verdict | None = None) -> onnx.ModelProto:
    """`observations` (N, O) float32 -> `actions` (N, A) float32, or (N,) int64 if discrete.

    A recurrent policy also takes `state` (N, memory), zeros at first, and gives `next_state`.
    """
    policy = copy.deepcopy(policy).cpu()
    widths, outputs = {"observations": policy.config["observation_size"]}, ["actions"]
    if policy.memory:
        widths["state"] = policy.memory
        outputs.append("next_state")
    graph = io.BytesIO()
    # The tracing exporter is deprecated, but unlike its successor it needs no further package.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _WithState(policy) if policy.memory else policy,
            tuple(torch.zeros(2, width) for width in widths.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(widths),
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in (*widths, *outputs)},
            opset_version=_OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(graph.getvalue())
    header = {"kind": policy.kind, "version": EXPORT_VERSION, "config": policy.config}
    header |= {"verdict": asdict(verdict)} if verdict else {}
    onnx.helper.set_model_props(model, {"understudy": json.dumps(header)})
    return model
