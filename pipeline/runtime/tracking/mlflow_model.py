"""The policy as an MLflow model. It is ONNX inside, so loading it needs none of our code."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from .runs import Run

if TYPE_CHECKING:
    from mlflow.types import Schema
    from onnx import ModelProto, ValueInfoProto

MODEL_FOLDER, BY_NAME_FOLDER = "policy", "policy_by_name"


def _schema(values: Iterable["ValueInfoProto"]) -> "Schema":
    from mlflow.types import Schema, TensorSpec
    from onnx.helper import tensor_dtype_to_np_dtype

    specs = []
    for value in values:
        tensor = value.type.tensor_type
        shape = [x.dim_value or -1 for x in tensor.shape.dim]
        specs.append(TensorSpec(tensor_dtype_to_np_dtype(tensor.elem_type), shape, value.name))
    return Schema(list(specs))


def _take_by_name(model: "ModelProto", parts: Mapping[str, int]) -> None:
    """Give each part of an observation an input of its own, which MLflow fills by name."""
    from onnx import TensorProto, helper

    graph = model.graph
    rows, *others = graph.input
    tensor, rename = rows.type.tensor_type, {rows.name: "joined observations"}
    shapes = {name: [None] if n == 1 else [None, n] for name, n in parts.items()}
    for node in graph.node:
        node.input[:] = [rename.get(name, name) for name in node.input]
    flat = [f"flat {name}" for name in shapes]
    nodes = [
        *(helper.make_node("Flatten", [a], [b]) for a, b in zip(shapes, flat, strict=True)),
        helper.make_node("Concat", flat, ["joined parts"], axis=1),
        helper.make_node("Cast", ["joined parts"], [rename[rows.name]], to=tensor.elem_type),
        *graph.node,
    ]
    inputs = [helper.make_tensor_value_info(k, TensorProto.DOUBLE, x) for k, x in shapes.items()]
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, [*inputs, *others], graph.output, graph.initializer)
    )


def _log(run: Run, name: str, model: "ModelProto", inputs: "Schema") -> None:
    import mlflow.onnx
    from mlflow.models import ModelSignature

    with TemporaryDirectory() as scratch:
        mlflow.onnx.save_model(
            model,
            folder := Path(scratch, name),
            signature=ModelSignature(inputs, _schema(model.graph.output)),
            # Listed, since MLflow would otherwise start another Python to find them out.
            pip_requirements=["onnx", "onnxruntime"],
            onnx_execution_providers=["CPUExecutionProvider"],
            save_as_external_data=False,
        )
        run.attach(folder)


def log_policy(run: Run, weights: Path) -> None:
    """Afterwards `mlflow.pyfunc.load_model("runs:/<run id>/policy")` runs it on arrays.

    No signature admits both bare rows and named columns, so the latter get a model of their own.
    """
    import numpy as np
    from mlflow.types import Schema, TensorSpec

    from ...nets.onnx_export import to_onnx
    from ...nets.stored_actors import read_actor
    from ...nets.weights import read_origin

    trail, verdict = read_origin(weights)
    model = to_onnx(actor := read_actor(weights), verdict, trail=trail)
    # MLflow's one spec that takes float32 and float64 alike. It still refuses a table, whose
    # columns would go in by position.
    arrays = [TensorSpec(np.dtype(object), [-1], x.name) for x in model.graph.input]
    _log(run, MODEL_FOLDER, model, Schema(list(arrays)))
    parts = actor.config.get("observation_parts", {})
    if parts and not {x.name for x in (*model.graph.input[1:], *model.graph.output)} & set(parts):
        _take_by_name(model, parts)
        _log(run, BY_NAME_FOLDER, model, _schema(model.graph.input))
