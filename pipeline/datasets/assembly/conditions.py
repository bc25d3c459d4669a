"""Conditions on rows, such as `mode == "manual" and 60 < time < 90`.

The text is only parsed. Its comparisons are looked up in a table here, and nothing in it is run.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

_LONGEST, _DEEPEST = 10_000, 30
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`""")
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt},
    **{ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
}
_WORDS = {"true": 1.0, "false": 0.0}


class Name(NamedTuple):
    text: str


Operand = Name | float | str
# It is given a comparison and both sides, and returns (N,) bool.
Compare = Callable[[Callable[[Any, Any], Any], Operand, Operand], Any]


def _operand(node: ast.expr) -> Operand:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
            return -float(number)
        case ast.Name(id=name):
            return _WORDS.get(name, Name(name))
        case ast.Set(elts=[ast.Constant(value=str(name))]):  # This is a name in backticks.
            return Name(name)
        case ast.Attribute(value=inner, attr=last) if isinstance(first := _operand(inner), Name):
            return Name(f"{first.text}.{last}")
    raise ValueError(
        f"{ast.unparse(node)[:60]} is no column, number or quoted text. "
        "Put a name with spaces, slashes or brackets in backticks"
    )


def _pair(left: ast.expr, kind: ast.cmpop, right: ast.expr, compare: Compare) -> Any:
    if isinstance(kind, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple):
        found = [compare(operator.eq, _operand(left), _operand(x)) for x in right.elts]
        is_in = reduce(operator.or_, found, False)
        return is_in ^ isinstance(kind, ast.NotIn)
    if type(kind) not in _COMPARISONS:
        raise ValueError("compare with ==, !=, <, <=, >, >=, or `in` and a list")
    return compare(_COMPARISONS[type(kind)], _operand(left), _operand(right))


def _truth(node: ast.expr, compare: Compare, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise ValueError(f"it is nested deeper than the limit of {_DEEPEST}")
    match node:
        case ast.BoolOp(op=kind, values=parts):
            joined = operator.and_ if isinstance(kind, ast.And) else operator.or_
            return reduce(joined, [_truth(x, compare, depth + 1) for x in parts])
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            return _truth(inner, compare, depth + 1) ^ True
        case ast.Compare(left=left, ops=kinds, comparators=others):
            sides = zip([left, *others], kinds, others, strict=False)
            return reduce(operator.and_, [_pair(*x, compare) for x in sides])
    return compare(operator.ne, _operand(node), 0.0)


def holds(condition: str, compare: Compare) -> Any:
    if len(condition) > _LONGEST:
        raise ValueError(f"it is longer than the limit of {_LONGEST:,} characters")
    text = _QUOTED.sub(lambda x: x[1] or f"{{{x[2]!r}}}", condition.strip())
    try:
        return _truth(ast.parse(f"({text})", mode="eval").body, compare)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise ValueError(
            f'{condition[:60]!r} is no condition. Write one like mode == "manual" and time < 90'
        ) from None


def names_in(condition: str) -> list[str]:
    names: list[str] = []

    def note(_: object, *sides: Operand) -> bool:
        if not (found := [x.text for x in sides if isinstance(x, Name)]):
            raise ValueError("each comparison needs a column, whose name has no quotes")
        names.extend(found)
        return True

    holds(condition, note)
    return list(dict.fromkeys(names))


def checked(condition: str) -> str:
    names_in(condition)
    return condition
