"""Where the pipeline keeps its files, relative to the working directory, as dvc.yaml says."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
SETTINGS = Path("data/settings")
TEACHERS = Path("data/teachers")
COLLECTED = Path("data/collected")
TRAIN = Path("data/prepared/train.h5")
HOLDOUT = Path("data/prepared/holdout.h5")
EXPERT = Path("data/prepared/expert.h5")
STATISTICS = Path("data/prepared/statistics.json")
DATA_SUMMARY = Path("data/prepared/summary.json")
TASK = Path("data/prepared/task.json")
END_CLASSIFIER = Path("data/prepared/end_classifier.safetensors")
ENSEMBLE = Path("data/models/ensemble.safetensors")
THRESHOLD = Path("data/models/threshold.json")
WARMSTART = Path("data/models/warmstart.safetensors")
POLICY = Path("data/models/policy.safetensors")
CHECKPOINTS = Path("data/models/checkpoints")
BASELINES = Path("data/models/baselines")
REPORTS = Path("reports")
METRICS = REPORTS / "metrics.json"
CURVES = REPORTS / "curves"
PLOTS = REPORTS / "plots"


def policy_path(name: str) -> Path:
    """Of `milo`, or of a baseline."""
    return POLICY if name == "milo" else BASELINES / f"{name}.safetensors"


def workspace() -> Path:
    """The user's own project folder, even when DVC runs an experiment in a temporary copy."""
    return Path(os.environ.get("DVC_ROOT") or Path.cwd())


def user_path(text: str) -> Path:
    """A path from params.yaml. Temporary copies lack ignored files, so start at the workspace."""
    return workspace() / Path(text).expanduser()
