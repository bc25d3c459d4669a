"""Print a `Program` in a language that has arrays, loops and the usual functions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .program import Call, Cells, Loop, Product, Program, is_test
from .text import real

_ARITHMETIC = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_COMPARISONS = {"Less": "<", "Greater": ">", "LessOrEqual": "<=", "GreaterOrEqual": ">="}
_INFIX = {name: f"({{0}} {sign} {{1}})" for name, sign in (_ARITHMETIC | _COMPARISONS).items()}
# So many first arguments are truth values.
_LEADING_TESTS = {"And": 2, "Or": 2, "Not": 1, "Where": 1}


@dataclass(frozen=True)
class Syntax:
    """Each text is a pattern for `str.format`."""

    number: str
    assignment: str
    loop: tuple[str, str]  # The first and the last line may use `index` and its `last` value.
    operators: Mapping[str, str]

    def literal(self, value: float) -> str:
        return self.number.format(real(value))

    def tables(self, program: Program) -> dict[str, list[str]]:
        return {name: [*map(self.literal, x)] for name, x in program.tables.items()}

    def _cell(self, cells: Cells, index: str) -> str:
        stride = abs(cells.stride) * bool(index)
        terms = [str(cells.start)] * bool(cells.start or cells.stride <= 0 or not index)
        terms += [index if stride == 1 else f"{stride} * {index}"] * bool(stride)
        return f"{cells.array}[{(' - ' if cells.stride < 0 else ' + ').join(terms)}]"

    def _expression(self, value: Any, index: str, as_test: bool = False) -> str:
        if is_test(value) != as_test:
            parts = ("Greater", (value, 0.5)) if as_test else ("Where", (value, 1.0, 0.0))
            value = Call(*parts)
        if isinstance(value, Cells):
            return self._cell(value, index)
        if not isinstance(value, Call):
            return f"({self.literal(value)})" if value < 0 else self.literal(value)
        tests = _LEADING_TESTS.get(value.operator, 0)
        texts = (self._expression(x, index, i < tests) for i, x in enumerate(value.arguments))
        return {**_INFIX, "Neg": "(-{0})", **self.operators}[value.operator].format(*texts)

    def _repeated(self, index: str, turns: int, body: list[str]) -> list[str]:
        first, last = self.loop
        return [first.format(index=index, last=turns - 1), *(f"    {x}" for x in body), last]

    def _lines(self, statement: Loop | Product) -> list[str]:
        if isinstance(statement, Loop):
            index = "i" if statement.turns > 1 else ""
            value = self._expression(statement.value, index)
            line = self.assignment.format(self._cell(statement.target, index), value)
            return self._repeated(index, statement.turns, [line]) if index else [line]
        # With the outputs in the inner loop, a compiler can vectorise it without reordering a sum.
        total, weight = self._cell(statement.target, "i"), f"{statement.columns} * j + i"
        term = f"{total} + {self._cell(statement.source, 'j')} * {statement.table}[{weight}]"
        inner = self._repeated("i", statement.columns, [self.assignment.format(total, term)])
        cleared = self._lines(Loop(statement.target, 0.0, statement.columns))
        return cleared + self._repeated("j", statement.rows, inner)

    def body(self, program: Program) -> str:
        return "\n".join(line for x in program.statements for line in self._lines(x))
