"""Trace a torch module into a small ONNX graph of float32 and common operators."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSET = 17


def is_random(node: onnx.NodeProto) -> bool:
    """Tell whether the node draws numbers, so that even constant inputs give no constant."""
    return str(node.op_type).startswith("Random")


def evaluated(node: onnx.NodeProto, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
    """Compute one node with ONNX's own reference implementation."""
    with np.errstate(all="ignore"):
        results = ReferenceEvaluator(node, opsets={"": OPSET}).run(None, {"": None, **inputs})
    return [np.asarray(x) for x in results]


def _simplify(graph: onnx.GraphProto) -> None:
    """Fold the constants, compute nothing twice, and drop what no output needs."""
    constants = {x.name: numpy_helper.to_array(x) for x in graph.initializer}
    outputs, nodes = {x.name for x in graph.output}, []
    same: dict[str, str] = {}
    first: dict[Any, Any] = {}

    def merged(name: str) -> str:
        name = same.get(name, name)
        if (value := constants.get(name)) is None:
            return name
        return str(first.setdefault((value.dtype, value.shape, value.tobytes()), name))

    for node in graph.node:
        node.input[:] = [merged(x) for x in node.input]
        node.name = node.doc_string = ""
        given = [x for x in node.input if x]
        key = node.op_type, *node.input, *(x.SerializeToString() for x in node.attribute)
        if outputs & set(node.output) or is_random(node):
            nodes.append(node)
        elif all(x in constants for x in given):
            results = evaluated(node, {x: constants[x] for x in given})
            constants |= dict(zip(node.output, results, strict=True))
        elif node.op_type == "Identity":
            same[node.output[0]] = node.input[0]
        elif first.setdefault(key, node) is node:
            nodes.append(node)
        else:
            same |= dict(zip(node.output, first[key].output, strict=True))

    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed & set(node.output):
            needed |= set(node.input)
            kept.append(node)
    tables = [numpy_helper.from_array(x, name) for name, x in constants.items() if name in needed]
    graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, tables))


def _drop_idle_casts(model: onnx.ModelProto) -> None:
    """Remove the many casts by which torch's tracer gives a tensor the type that it has."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = *graph.input, *graph.value_info
    types = {x.name: x.type.tensor_type.elem_type for x in values}
    for node in model.graph.node:
        if node.op_type == "Cast" and types.get(node.input[0]) == node.attribute[-1].i:
            node.op_type = "Identity"
            del node.attribute[:]


def traced(
    module: torch.nn.Module, inputs: Mapping[str, int], outputs: Sequence[str]
) -> onnx.ModelProto:
    """Trace the module, whose (N, width) arguments have the names and widths in `inputs`."""
    file, examples = io.BytesIO(), tuple(torch.zeros(2, n) for n in inputs.values())
    # The tracing exporter is deprecated, but unlike its successor it needs no further package.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            examples,
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch"} for name in (*inputs, *outputs)},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    _drop_idle_casts(model)
    _simplify(model.graph)
    with torch.no_grad():  # The tracer leaves some of the outputs' widths open.
        for declared, result in zip(model.graph.output, module(*examples), strict=True):
            dimensions = declared.type.tensor_type.shape.dim
            for size, dimension in zip(result.shape[1:], dimensions[1:], strict=True):
                dimension.dim_value = size
    return model
