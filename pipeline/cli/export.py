"""`understudy export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError
from ..project import layout


def export(
    output: Annotated[Path | None, Argument(help="The .onnx file [default: policy.onnx]")] = None,
    policy: Annotated[Path, Option(help="The weights to export")] = layout.POLICY,
    named_output: Annotated[
        Path | None, Option("--output", "-o", help="The same as OUTPUT")
    ] = None,
) -> None:
    """Write the policy as ONNX, with its normalisation and action bounds inside."""
    output = named_output or output or Path("policy.onnx")
    if output.suffix != ".onnx":
        raise UnderstudyError(
            f"{output}: the output's name must end in .onnx; --policy is the input"
        )
    if not policy.exists():
        raise UnderstudyError(f"{policy}: no such policy. Run `dvc repro` first, or give --policy")
    from ..api.policy import load_policy

    trained = load_policy(policy)
    trained.export_onnx(output)
    print(f"Wrote {output}: observations (N, {trained.observation_size}) float32 -> actions")
    if trained.memory:
        print(f"Also state (N, {trained.memory}), zeros at an episode's start -> next_state")
    if parts := trained.observation_parts:
        print("Observation columns:", ", ".join(f"{key} ({n})" for key, n in parts.items()))
    if trained.verdict:
        print(trained.verdict)
