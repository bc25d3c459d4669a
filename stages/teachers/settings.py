"""What the two teacher stages share. Each is run with the task's name as its argument."""

import sys
from pathlib import Path
from typing import Any

from pipeline.methods.teacher_config import TeacherParams
from pipeline.runtime.validation import read_yaml, validate

PARAMS = Path("stages/teachers/params.yaml")
SNAPSHOTS = Path("data/teacher_snapshots")


def read_settings() -> dict[str, Any]:
    task = sys.argv[1]
    params = validate(TeacherParams, PARAMS, read_yaml(PARAMS)[task])
    # One thread, so that the weights do not depend on the number of cores.
    return {"task": task, "threads": 1, **params.model_dump()}
