"""What the two teacher stages share. Each is run with the task's name as its argument."""

import sys
from pathlib import Path
from typing import Any

from pipeline.methods.teachers.config import TeacherParams
from pipeline.project.validation import read_yaml, validate

PARAMS = Path("stages/teachers/params.yaml")


def read_settings() -> dict[str, Any]:
    task = sys.argv[1]
    params = validate(TeacherParams, PARAMS, read_yaml(PARAMS)[task])
    # One thread, so that the weights do not depend on the number of cores.
    return {"task": task, "threads": 1, **params.model_dump()}
