"""Benchmarks on other people's simulators, used as an engineer would use a machine.

Each system is a script in uv-scripts/ that names its own packages, so that none becomes a
dependency of the project. That folder's name is no identifier on purpose: mypy then finds
`harness` beside the scripts, as Python does.
"""

from pathlib import Path

from benchmarks import plan

SCRIPTS = Path(__file__).with_name("uv-scripts")
RECORDS = plan.RECORDS / "outside"


def system_names() -> list[str]:
    return sorted(script.stem for script in SCRIPTS.glob("*.py") if script.stem != "harness")
