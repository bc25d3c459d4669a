"""A policy as one function block in IEC 61131-3 Structured Text."""

from pathlib import Path

from .description import Description
from .syntax import Syntax
from .text import identifiers, render, write_files

# A PLC may stop on an overflow or a division by zero, and SEL computes both of its sides.
_EXP = "EXP(LIMIT(-80.0, {}, 80.0))"
ST = Syntax(
    number="{0}",
    assignment="{0} := {1};",
    loop=("FOR {index} := 0 TO {last} DO", "END_FOR;"),
    operators={name: f"{name.upper()}({{0}})" for name in ("Abs", "Sin", "Cos", "Atan", "Sqrt")}
    | {
        "Min": "MIN({0}, {1})",
        "Max": "MAX({0}, {1})",
        "Div": "({0} / SEL({1} = 0.0, {1}, 1.0E-20))",
        "Exp": _EXP.format("{0}"),
        "Log": "LN({0})",
        "Sigmoid": f"(1.0 / (1.0 + {_EXP.format('-{0}')}))",
        "Tanh": f"(1.0 - 2.0 / (1.0 + {_EXP.format('2.0 * {0}')}))",
        "Round": "DINT_TO_REAL(REAL_TO_DINT(LIMIT(-1.0E+09, {0}, 1.0E+09)))",
        "Where": "SEL({0}, {2}, {1})",
        "Equal": "({0} = {1})",
        "IsNaN": "({0} <> {0})",
        "And": "({0} AND {1})",
        "Or": "({0} OR {1})",
        "Not": "(NOT {0})",
    },
)


def write_structured_text(policy: Description, path: Path) -> list[Path]:
    program, (name,) = policy.program, identifiers([path.stem])
    code = {"tables": ST.tables(program), "body": ST.body(program)}
    return write_files(
        {path: render("policy.st", name=name, policy=policy, program=program, **code)}
    )
