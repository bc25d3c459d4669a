"""A stateful graph as a co-simulation unit of FMI 2.0, for Simulink and Modelica tools."""

import io
import subprocess
import sys
import uuid
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import onnx

from ..core.errors import UnderstudyError
from ..core.names import split_unit
from .c import evaluate_function
from .description import Column, Description, columns
from .program import Program, lowered
from .text import identifiers, render, write_files

_BINARY = "darwin64/{}.dylib" if sys.platform == "darwin" else "linux64/{}.so"
Causality = Literal["input", "output", "parameter"]


class Variable(NamedTuple):
    """An FMU's variable is one cell of one of the program's arrays, plus an origin."""

    name: str
    causality: Causality
    array: str
    place: int
    meaning: str
    unit: str = ""
    origin: float = 0.0
    start: float = 0.0


def _variables(
    prefix: str,
    causality: Causality,
    array: str,
    known: Sequence[Column],
    starts: Sequence[float] = (),
) -> list[Variable]:
    """Make a variable for each column. It starts at the column's origin, unless `starts` differ."""
    variables = []
    for place, (name, field, origin) in enumerate(known):
        unit, start = split_unit(name)[1], starts[place] if starts else origin
        variables.append(
            Variable(prefix + field, causality, array, place, name, unit, origin, start)
        )
    return variables


def _compiled(source: str) -> bytes:
    with TemporaryDirectory() as folder:
        Path(folder, "unit.c").write_text(source)
        command = ["cc", "-std=c99", "-O2", "-shared", "-fPIC", "unit.c", "-o", "unit", "-lm"]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        except FileNotFoundError:
            raise UnderstudyError(
                "an FMU needs a C compiler called cc. Install gcc or clang"
            ) from None
        if done.returncode:
            raise UnderstudyError(f"cc could not compile the FMU: {done.stderr[:1000]}")
        return Path(folder, "unit").read_bytes()


def _write(
    path: Path,
    program: Program,
    variables: Sequence[Variable],
    period: float | None,
    notes: Sequence[str],
) -> list[Path]:
    """Write a unit that evaluates the program as each period begins.

    As the period ends, each input `x` takes the values of the output `next_x`, if there is one.
    """
    carried = {x: f"next_{x}" for x in program.inputs if f"next_{x}" in program.outputs}
    (name,) = identifiers([path.stem])
    evaluate = evaluate_function(program)
    values = {"name": name, "variables": variables, "period": period or 1.0, "notes": notes}
    values["guid"] = uuid.uuid5(uuid.NAMESPACE_OID, evaluate + repr(variables))
    source = render("fmu.c", program=program, carried=carried, evaluate=evaluate, **values)
    files: dict[str, str | bytes] = {
        "modelDescription.xml": render("modelDescription.xml", **values),
        f"sources/{name}.c": source,
        f"binaries/{_BINARY.format(name)}": _compiled(source),
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for file, content in files.items():
            archive.writestr(file, content)
    return write_files({path: packed.getvalue()})


def write_policy_fmu(policy: Description, path: Path) -> list[Path]:
    program, facts = policy.program, policy.facts
    usual = [sum(x) / 2 for x in zip(*facts.get("training_range", []), strict=True)]
    variables = [
        *_variables("in_", "input", "observations", policy.observations, usual),
        *_variables("out_", "output", "actions", policy.actions),
        Variable("mode", "output", "status", 0, "0 is normal, 1 bridging and 2 the safe action"),
        *(
            Variable(f"fault_{x.field}", "output", "status", place, f"The fault of {x.name}, or 0")
            for place, x in enumerate(policy.observations, 1)
        ),
    ]
    if "manual" in program.inputs:
        meaning = "1 if another controller gave the last command, which applied_* then hold"
        variables.append(Variable("manual", "input", "manual", 0, meaning))
        variables += _variables("applied_", "input", "applied", policy.actions)
    return _write(path, program, variables, policy.period, policy.notes())


def write_model_fmu(
    path: Path,
    step: onnx.ModelProto,
    observations: Sequence[Column],
    action_names: list[str],
    starts: Sequence[float],
    given: Collection[int],
    period: float | None,
) -> list[Path]:
    """Write a plant from a graph of `observations`, `actions` and `state` to their next values.

    The observation columns in `given` are inputs. The others are outputs, and begin at `starts`.
    """

    def observed(prefix: str, causality: Causality) -> list[Variable]:
        found = _variables(prefix, causality, "observations", observations, starts)
        return [x for x in found if (x.place in given) == (causality == "input")]

    variables = [
        *_variables("command_", "input", "actions", columns(action_names)),
        *observed("in_", "input"),
        *observed("out_", "output"),
        *observed("start_", "parameter"),
    ]
    return _write(path, lowered(step), variables, period, ["A model learned from logs."])
