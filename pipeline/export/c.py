"""A policy as C99: a header, a source file and a self-test, which need nothing but libm."""

import math
from pathlib import Path

from .description import Description
from .program import Program
from .syntax import Syntax
from .text import identifiers, render, write_files
from .vectors import command_sizes, vectors

TOLERANCE = 1e-5  # It is a share of a command's range.
_LIBM = {"Abs": "fabsf", "Round": "rintf", "Tanh": "tanhf", "Sin": "sinf", "Cos": "cosf"}
_LIBM |= {"Atan": "atanf", "Sqrt": "sqrtf", "Exp": "expf", "Log": "logf"}
C = Syntax(
    number="{0}f",
    assignment="{0} = {1};",
    loop=("for (int {index} = 0; {index} <= {last}; {index}++) {{", "}"),
    operators={name: f"{function}({{0}})" for name, function in _LIBM.items()}
    | {
        "Min": "lesser({0}, {1})",
        "Max": "greater({0}, {1})",
        "Sigmoid": "(1.0f / (1.0f + expf(-{0})))",
        "Where": "({0} ? {1} : {2})",
        "Equal": "({0} == {1})",
        "IsNaN": "isnan({0})",
        "And": "({0} && {1})",
        "Or": "({0} || {1})",
        "Not": "(!{0})",
    },
)


def evaluate_function(program: Program) -> str:
    """Print the static function `evaluate`, which takes the program's inputs and outputs."""
    return render("evaluate.c", program=program, tables=C.tables(program), body=C.body(program))


def _double(value: float) -> str:
    special = "(double)NAN" if math.isnan(value) else "(double)INFINITY"
    return repr(value) if math.isfinite(value) else special


def write_c(policy: Description, path: Path) -> list[Path]:
    """Write the three files. Every name in the header begins with the file's name."""
    (name,) = identifiers([path.stem])
    header, test = path.with_name(f"{name}.h"), path.with_name(f"{name}_test.c")
    values = {"name": name, "policy": policy, "program": policy.program}
    tolerances = [C.literal(TOLERANCE * x) for x in command_sizes(policy)]
    files = {
        path: render("policy.c", evaluate=evaluate_function(policy.program), **values),
        header: render("policy.h", **values),
        test: render(
            "policy_test.c", vectors=vectors(policy), tolerances=tolerances, text=_double, **values
        ),
    }
    return write_files(files, beside=[header, test])
