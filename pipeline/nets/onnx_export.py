"""A policy as one ONNX graph, with its normalisation and action bounds inside."""

import copy
import io
import json
import warnings

import onnx
import torch

from .policy import NetPolicy

EXPORT_VERSION = 1
_OPSET = 17


def to_onnx(policy: NetPolicy) -> onnx.ModelProto:
    """`observations` (N, O) float32 -> `actions` (N, A) float32, or (N,) int64 if discrete."""
    example, graph = torch.zeros(2, policy.config["observation_size"]), io.BytesIO()
    # The tracing exporter is deprecated, but unlike its successor it needs no further package.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            copy.deepcopy(policy).cpu(),
            (example,),
            graph,  # type: ignore[arg-type]
            input_names=["observations"],
            output_names=["actions"],
            dynamic_axes={"observations": {0: "batch"}, "actions": {0: "batch"}},
            opset_version=_OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(graph.getvalue())
    header = {"kind": policy.kind, "version": EXPORT_VERSION, "config": policy.config}
    onnx.helper.set_model_props(model, {"understudy": json.dumps(header)})
    return model
