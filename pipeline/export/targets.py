"""The formats that a policy can be exported in. This imports no torch, so a mistake fails fast."""

from pathlib import Path
from typing import Literal

from ..core.errors import UnderstudyError

Format = Literal["onnx", "c", "st", "fmu", "ros2"]
SUFFIXES: dict[Format, str] = {"onnx": ".onnx", "c": ".c", "st": ".st", "fmu": ".fmu", "ros2": ""}


def format_of(path: Path, given: Format | None) -> Format:
    """Find the format that the name implies. A ROS 2 package is a folder, so it must be given."""
    if given is not None and given not in SUFFIXES:
        raise UnderstudyError(f"the format must be one of {', '.join(SUFFIXES)}; got {given!r}")
    named = next((x for x, suffix in SUFFIXES.items() if suffix and suffix == path.suffix), None)
    if named and given not in (None, named):
        raise UnderstudyError(f"{path}: its name asks for {named}, but the format is {given}")
    if (found := given or named) and path.suffix != ".safetensors":
        return found
    raise UnderstudyError(
        f"{path}: the output's name must end in .onnx, .c, .st or .fmu, or come with --format; "
        "--policy is the input"
    )
