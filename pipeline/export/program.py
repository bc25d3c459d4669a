"""Lower an ONNX graph, for one row, to loops of fixed length over arrays of floats.

A tensor is an array of addresses, so slicing and joining cost nothing when the code runs. Chains of
elementwise operators become one loop. C and Structured Text are both printed from the result.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from ..core.errors import UnderstudyError
from .graph import evaluated, is_random

WORK = "work"
MOST_WEIGHTS = 2_000_000
# An address is an array's number times this, plus a place. Array 0 has the constants.
_SPAN = 2**32
_DEEPEST = 4
_TESTS = {"Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal", "And", "Or", "Not", "IsNaN"}
_ELEMENTWISE = _TESTS | {
    *("Add", "Sub", "Mul", "Div", "Neg", "Abs", "Min", "Max", "Where", "Round"),
    *("Tanh", "Sigmoid", "Sin", "Cos", "Atan", "Sqrt", "Exp", "Log"),
}
_MOVES = {
    *("Slice", "Concat", "Gather", "Split", "Reshape", "Squeeze", "Unsqueeze", "Expand"),
    *("Transpose", "Flatten", "Tile", "Identity"),
}
_REDUCTIONS = {"ReduceSum": "Add", "ReduceMean": "Add", "ReduceMax": "Max", "ReduceMin": "Min"}


class Cells(NamedTuple):
    """These cells are `array[start + stride * i]` in turn i of a loop."""

    array: str
    start: int
    stride: int = 1


class Call(NamedTuple):
    operator: str
    arguments: tuple[Any, ...]  # Each is a `Call`, `Cells` or a float.


class Loop(NamedTuple):
    target: Cells
    value: Call | Cells | float
    turns: int


class Product(NamedTuple):
    """This statement multiplies a row by a table of `rows` x `columns` weights."""

    target: Cells
    source: Cells
    table: str
    rows: int
    columns: int


@dataclass
class Program:
    inputs: dict[str, int] = field(default_factory=dict)  # It gives each array's length.
    outputs: dict[str, int] = field(default_factory=dict)
    tables: dict[str, list[float]] = field(default_factory=dict)
    statements: list[Loop | Product] = field(default_factory=list)
    work: int = 1  # This is the length of the array `WORK`.


@dataclass(frozen=True)
class _Pending:
    """This elementwise result has not been stored by a loop yet."""

    operator: str
    arguments: tuple[Any, ...]
    shape: tuple[int, ...]
    depth: int


def is_test(value: Any) -> bool:
    """Tell whether the value is a truth value, which is stored as 1 or 0."""
    return isinstance(value, Call) and value.operator in _TESTS


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, _Pending | Call):
        for argument in value.arguments:
            yield from _leaves(argument)
    else:
        yield value


def _stretches(addresses: NDArray[Any]) -> Iterator[slice]:
    """Cut (K, N) addresses where some row no longer goes on in even steps through one array."""
    steps, start = np.diff(addresses.clip(min=_SPAN - 1)), 0
    is_near = np.diff(addresses // _SPAN) == 0
    for end in range(1, addresses.shape[1]):
        if not (is_near[:, end - 1] & (steps[:, end - 1] == steps[:, start])).all():
            yield slice(start, end)
            start = end
    if addresses.size:
        yield slice(start, addresses.shape[1])


class _Lowering:
    """Appends statements to a program. A value is an array of addresses, or is `_Pending`."""

    def __init__(self) -> None:
        self.program, self._pool = Program(), np.empty(0, np.float32)
        self.arrays: list[tuple[str, int]] = [("", 0)]
        self._tables: dict[bytes, str] = {}

    def new(self, shape: Sequence[int], name: str = "") -> NDArray[Any]:
        size = int(np.prod(shape))
        self.arrays.append((name or f"#{len(self.arrays)}", size))
        return ((len(self.arrays) - 1) * _SPAN + np.arange(size)).reshape(shape)

    def constant(self, values: Any) -> NDArray[Any]:
        values, start = np.asarray(values, np.float32), len(self._pool)
        self._pool = np.append(self._pool, values)
        if len(self._pool) > MOST_WEIGHTS:
            raise UnderstudyError(f"it has more weights than the limit of {MOST_WEIGHTS:,}")
        return np.arange(start, len(self._pool)).reshape(values.shape)

    def _table(self, addresses: NDArray[Any]) -> str:
        values = self._pool[addresses.ravel()]
        name = self._tables.setdefault(values.tobytes(), f"table_{len(self._tables)}")
        self.program.tables[name] = values.tolist()
        return name

    def _cells(self, addresses: NDArray[Any]) -> Any:
        array, start = divmod(int(addresses[0]), _SPAN)
        if array:
            return Cells(self.arrays[array][0], start, int(np.diff(addresses[:2]).sum()))
        values = self._pool[addresses]
        return float(values[0]) if (values == values[0]).all() else Cells(self._table(addresses), 0)

    def call(self, operator: str, *arguments: Any) -> _Pending:
        given = [self.constant(x) if isinstance(x, float) else x for x in arguments]
        given = [self.stored(x) if getattr(x, "depth", 0) >= _DEEPEST else x for x in given]
        shape = np.broadcast_shapes(*(x.shape for x in given))
        return _Pending(
            operator, tuple(given), shape, 1 + max(getattr(x, "depth", 0) for x in given)
        )

    def assign(self, target: NDArray[Any], value: Any) -> NDArray[Any]:
        def built(part: Any, cells: Iterator[Any]) -> Any:
            if not isinstance(part, _Pending):
                return next(cells)
            return Call(part.operator, tuple(built(x, cells) for x in part.arguments))

        rows = np.stack(
            [np.broadcast_to(x, target.shape).ravel() for x in (target, *_leaves(value))]
        )
        for stretch in _stretches(rows):
            cells = map(self._cells, rows[:, stretch])
            loop = Loop(next(cells), built(value, cells), stretch.stop - stretch.start)
            self.program.statements.append(loop)
        return target

    def stored(self, value: Any) -> NDArray[Any]:
        return self.assign(self.new(value.shape), value) if isinstance(value, _Pending) else value

    def _product(self, rows: Any, weights: Any) -> NDArray[Any]:
        if isinstance(weights, _Pending) or weights.ndim < 2 or (weights >= _SPAN).any():
            raise UnderstudyError("it multiplies two computed matrices, as attention does")
        rows, size = self.stored(rows), weights.shape[-2:]
        shape = np.broadcast_shapes(rows.shape[:-1], (*weights.shape[:-2], 1))
        target = self.new((*shape, size[1]))
        rows = np.broadcast_to(rows, (*shape, size[0]))
        tables = np.broadcast_to(weights[..., None, :, :], (*shape, *size))
        for place in np.ndindex(*shape) if target.size else ():
            row = rows[place]
            if not len(row):
                self.assign(target[place], self.constant(0))
                continue
            if row[0] < _SPAN or (np.diff(row) != 1).any():
                row = self.assign(self.new(row.shape), row)
            ends = (self._cells(x[:1])._replace(stride=1) for x in (target[place], row))
            self.program.statements.append(Product(*ends, self._table(tables[place]), *size))  # type: ignore[call-arg]
        return target

    def _reduced(self, operator: str, value: Any, axes: Sequence[int], keeps: bool) -> NDArray[Any]:
        value = self.stored(value)
        shape = np.sum(value, tuple(axes), keepdims=keeps).shape
        parts = np.moveaxis(value, list(axes), range(-len(axes), 0)).reshape(*shape, -1)
        target = self.assign(self.new(shape), parts[..., 0])
        running = np.broadcast_to(target[..., None], parts[..., 1:].shape)
        self.assign(running, self.call(operator, running, parts[..., 1:]))
        return target

    def _first_largest(self, value: Any, axis: int, keeps: bool) -> NDArray[Any]:
        value = np.moveaxis(self.stored(value), axis, -1)
        is_less = self.call("Less", value, self._reduced("Max", value, [-1], True))
        last = value.shape[-1] - 1
        places = self.call("Where", is_less, float(last), self.constant(np.arange(last + 1)))
        found = self._reduced("Min", places, [-1], False)
        return np.expand_dims(found, axis) if keeps else found

    def results(self, node: onnx.NodeProto, given: list[Any], known: list[Any]) -> list[Any]:
        """Lower one node. `known` has its constant inputs' values, and None for the others."""
        options = {x.name: helper.get_attribute_value(x) for x in node.attribute}
        kind, first, keeps = node.op_type, given[0], bool(options.get("keepdims", 1))
        if kind == "Gather" and known[1] is None:
            is_it = self.call(
                "Equal", self.stored(given[1])[..., None], self.constant(range(len(first)))
            )
            return [self._reduced("Add", self.call("Where", is_it, first, 0.0), [-1], False)]
        if kind in _MOVES:  # These only rearrange values, so they work on addresses too.
            count = len(given) if kind == "Concat" else 1
            values = [*map(self.stored, given[:count]), *known[count:]]
            names = [str(i) if x else "" for i, x in enumerate(node.input)]
            renamed = helper.make_node(kind, names, node.output, **options)
            return evaluated(renamed, {str(i): x for i, x in enumerate(values)})
        if kind in _REDUCTIONS:
            axes = options.get("axes") or (
                known[1].tolist() if known[1:] else range(len(first.shape))
            )
            total = self._reduced(_REDUCTIONS[kind], first, axes, keeps)
            terms = float(np.prod(first.shape) / total.size)
            return [self.call("Div", total, terms) if kind == "ReduceMean" else total]
        match kind:
            case "Cast" if options["to"] == TensorProto.BOOL:
                result: Any = self.call("Not", self.call("Equal", first, 0.0))
            case "Cast":
                result = first
            case "Relu":
                result = self.call("Max", first, 0.0)
            case "LeakyRelu":
                first = self.stored(first)
                result = self.call("Max", first, self.call("Mul", first, options["alpha"]))
            case "Reciprocal":
                result = self.call("Div", 1.0, first)
            case "Clip":
                result = first
                for operator, bound in zip(("Max", "Min"), given[1:], strict=False):
                    result = result if bound is None else self.call(operator, result, bound)
            case "MatMul":
                result = self._product(*given)
            case "Gemm" if (
                not options.get("transA") and options.get("alpha", 1) == options.get("beta", 1) == 1
            ):
                result = self._product(first, given[1].T if options.get("transB") else given[1])
                result = self.call("Add", result, given[2]) if given[2:] else result
            case "ArgMax":
                result = self._first_largest(first, options.get("axis", 0), keeps)
            case _ if kind in _ELEMENTWISE:
                result = self.call(kind, *given)
            case _ if is_random(node):
                raise UnderstudyError(
                    "it draws its actions at random. Export it greedy, or as ONNX"
                )
            case _:
                raise UnderstudyError(f"it needs the operator {kind}, so only ONNX can hold it")
        return [result]


def _share_memory(program: Program, sizes: dict[str, int]) -> None:
    """Give each intermediate array a place in `WORK`, which is free again after its last use."""

    def used(statement: Loop | Product) -> list[str]:
        cells = statement.target, *_leaves(statement[1])
        return [x.array for x in cells if isinstance(x, Cells) and x.array.startswith("#")]

    def moved(value: Any) -> Any:
        if isinstance(value, Call):
            return Call(value.operator, tuple(map(moved, value.arguments)))
        if isinstance(value, Cells) and value.array in places:
            return Cells(WORK, places[value.array] + value.start, value.stride)
        return value

    last_uses = {name: time for time, x in enumerate(program.statements) for name in used(x)}
    places: dict[str, int] = {}
    for time, statement in enumerate(program.statements):
        places = {name: x for name, x in places.items() if last_uses[name] >= time}
        for name in used(statement):
            if name not in places:
                start = 0
                for other in sorted(places, key=places.__getitem__):
                    if start + sizes[name] > places[other]:
                        start = places[other] + sizes[other]
                places[name], program.work = start, max(program.work, start + sizes[name])
        program.statements[time] = type(statement)(*map(moved, statement))


def lowered(model: onnx.ModelProto) -> Program:
    """Lower a graph. Integers and truth values become floats, which hold a policy's exactly."""
    graph, lowering = model.graph, _Lowering()
    program, uses = lowering.program, Counter(x for node in graph.node for x in node.input)
    uses.update(x.name for x in graph.output)
    known = {x.name: numpy_helper.to_array(x) for x in graph.initializer}
    values: dict[str, Any] = {"": None}
    for given in graph.input:
        shape = [x.dim_value or 1 for x in given.type.tensor_type.shape.dim]
        values[given.name] = lowering.new(shape, given.name)
        program.inputs[given.name] = values[given.name].size

    def value(name: str) -> Any:
        if name not in values:
            values[name] = lowering.constant(known[name])
        return values[name]

    for node in graph.node:
        is_known = all(x in known for x in node.input if x) and not is_random(node)
        if is_known or node.op_type == "Shape":
            inputs = {
                x: known[x] if is_known else np.empty(values[x].shape) for x in node.input if x
            }
            known |= dict(zip(node.output, evaluated(node, inputs), strict=True))
            continue
        results = lowering.results(node, [*map(value, node.input)], [*map(known.get, node.input)])
        for name, result in zip(node.output, results, strict=True):
            values[name] = lowering.stored(result) if uses[name] > 1 else result
    for name in (x.name for x in graph.output):
        target = lowering.new(value(name).shape, name)
        program.outputs[name] = lowering.assign(target, value(name)).size
    _share_memory(program, dict(lowering.arrays))
    return program
