"""The policy as an MLflow model. It is ONNX inside, so loading it needs none of our code."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from .runs import Run

if TYPE_CHECKING:
    from mlflow.types import Schema
    from onnx import ModelProto, ValueInfoProto

MODEL_FOLDER = "policy"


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
    if not parts or {x.name for x in (*others, *graph.output)} & set(parts):
        shapes = {rows.name: [None, tensor.shape.dim[1].dim_value]}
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


def log_policy(run: Run, weights: Path) -> None:
    """Afterwards `mlflow.pyfunc.load_model("runs:/<run id>/policy")` runs it."""
    import mlflow.onnx
    from mlflow.models import ModelSignature

    from ...nets.onnx_export import to_onnx
    from ...nets.stored_actors import read_actor

    actor = read_actor(weights)
    _take_by_name(model := to_onnx(actor), actor.config.get("observation_parts", {}))
    with TemporaryDirectory() as scratch:
        mlflow.onnx.save_model(
            model,
            folder := Path(scratch, MODEL_FOLDER),
            signature=ModelSignature(_schema(model.graph.input), _schema(model.graph.output)),
            # Listed, since MLflow would otherwise start another Python to find them out.
            pip_requirements=["onnx", "onnxruntime"],
            onnx_execution_providers=["CPUExecutionProvider"],
            save_as_external_data=False,
        )
        run.attach(folder)
