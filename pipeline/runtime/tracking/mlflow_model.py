"""The policy as an MLflow model. It is ONNX inside, so loading it needs none of our code."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from unittest import mock

from .runs import Run

if TYPE_CHECKING:
    from mlflow.types import Schema
    from onnx import ModelProto, ValueInfoProto

MODEL_FOLDER, BY_NAME_FOLDER = "policy", "policy_by_name"
# It lists the files of every installed package, only to find that ours are there.
_VERSION_CHECK = "mlflow.utils.environment.warn_dependency_requirement_mismatches"


def _schema(values: Iterable["ValueInfoProto"]) -> "Schema":
    from mlflow.types import Schema, TensorSpec
    from onnx.helper import tensor_dtype_to_np_dtype

    specs = []
    for value in values:
        tensor = value.type.tensor_type
        shape = [x.dim_value or -1 for x in tensor.shape.dim]
        specs.append(TensorSpec(tensor_dtype_to_np_dtype(tensor.elem_type), shape, value.name))
    return Schema(list(specs))


def _take_true_values(
    model: "ModelProto", shapes: Mapping[str, Sequence[int | None]], origin: list[float]
) -> "ModelProto":
    """Copy the model, with float64 inputs of these shapes that it joins and takes `origin` from."""
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper

    graph = (model := copy.deepcopy(model)).graph
    rows, *others = graph.input
    for node in graph.node:
        node.input[:] = ["our readings" if name == rows.name else name for name in node.input]
    flat = [f"flat {name}" for name in shapes]
    nodes = [
        *(helper.make_node("Flatten", [a], [b]) for a, b in zip(shapes, flat, strict=True)),
        helper.make_node("Concat", flat, ["joined parts"], axis=1),
        helper.make_node("Sub", ["joined parts", "our origin"], ["relative parts"]),
        helper.make_node("Cast", ["relative parts"], ["our readings"], to=TensorProto.FLOAT),
        *graph.node,
    ]
    inputs = [helper.make_tensor_value_info(k, TensorProto.DOUBLE, x) for k, x in shapes.items()]
    tables = [*graph.initializer, numpy_helper.from_array(np.array(origin), "our origin")]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, [*inputs, *others], graph.output, tables))
    helper.set_model_props(
        model, {x.key: x.value for x in model.metadata_props if x.key != "observation_origin"}
    )
    return model


def _log(run: Run, name: str, model: "ModelProto", inputs: "Schema | None") -> None:
    import mlflow.onnx
    from mlflow.models import ModelSignature

    with TemporaryDirectory() as scratch, mock.patch(_VERSION_CHECK, create=True):
        mlflow.onnx.save_model(
            model,
            folder := Path(scratch, name),
            signature=ModelSignature(inputs, _schema(model.graph.output)),
            # Without this list, MLflow would start another Python to find the requirements.
            pip_requirements=["onnx", "onnxruntime"],
            onnx_execution_providers=["CPUExecutionProvider"],
            save_as_external_data=False,
        )
        run.attach(folder)


def log_policy(run: Run, weights: Path) -> None:
    """Afterwards `mlflow.pyfunc.load_model("runs:/<run id>/policy")` runs it on arrays.

    No signature admits both bare rows and named columns, so the latter get a model of their own.
    """
    from ...export.description import Description
    from ...export.onnx_file import graph_of
    from ...nets.stored_actors import read_actor
    from ...nets.weights import read_origin

    trail, verdict = read_origin(weights)
    policy = Description(read_actor(weights), verdict, trail)
    # A table's columns would go in by position. MLflow cannot make a table of outputs that differ
    # in size, as `status` and `mode` always do, and so it refuses one.
    outputs = ["actions", *["next_state"] * policy.controller.needs_past, "status", "mode"]
    model, origin = graph_of(policy, outputs), [x.origin for x in policy.observations]
    whole = {"observations": [None, len(origin)]}
    # Any spec of the inputs would refuse float32, float64 or JSON.
    _log(run, MODEL_FOLDER, _take_true_values(model, whole, origin) if any(origin) else model, None)
    parts = policy.actor.config.get("observation_parts", {})
    if parts and not {"state", *outputs} & set(parts):
        shapes = {name: [None] if n == 1 else [None, n] for name, n in parts.items()}
        by_name = _take_true_values(model, shapes, origin)
        _log(run, BY_NAME_FOLDER, by_name, _schema(by_name.graph.input))
