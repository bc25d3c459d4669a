"""Write a policy in one of the formats."""

from pathlib import Path

from ..core.errors import UnderstudyError
from .c import write_c
from .description import Description
from .fmu import write_policy_fmu
from .onnx_file import to_onnx
from .ros2 import write_ros2
from .structured_text import write_structured_text
from .targets import Format
from .text import write_files

_WRITERS = {"c": write_c, "st": write_structured_text, "fmu": write_policy_fmu, "ros2": write_ros2}


def write(policy: Description, path: Path, format: Format, familiarity: bool) -> list[Path]:
    if format == "onnx":
        return write_files({path: to_onnx(policy, familiarity).SerializeToString()})
    if familiarity:
        raise UnderstudyError("only ONNX has the output `familiarity`")
    return _WRITERS[format](policy, path)
