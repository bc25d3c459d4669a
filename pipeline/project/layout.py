"""Where the pipeline keeps its files, relative to the working directory, as dvc.yaml says."""

import os
from dataclasses import astuple, dataclass
from pathlib import Path

from ..core.errors import UnderstudyError
from ..core.files import atomic_path

PACKAGE = __name__.partition(".")[0]  # `pipeline` in a project, `understudy` when installed
PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
SETTINGS = Path("data/settings")
TEACHERS = Path("data/teachers")
TEACHER_SNAPSHOTS = Path("data/teacher_snapshots")
COLLECTED = Path("data/collected")
TRAIN = Path("data/prepared/train.h5")
HOLDOUT = Path("data/prepared/holdout.h5")
EXPERT = Path("data/prepared/expert.h5")
EXPERT_EPISODES = Path("data/prepared/expert_episodes.h5")  # These are only drawn.
STATISTICS = Path("data/prepared/statistics.json")
DATA_SUMMARY = Path("data/prepared/summary.json")
TASK = Path("data/prepared/task.json")
SYSTEM = Path("data/system.json")  # It holds what the model needs of the two files above.
GOAL = Path("data/prepared/goal.yaml")
END_CLASSIFIER = Path("data/prepared/end_classifier.safetensors")
FAMILIARITY = Path("data/prepared/familiarity.safetensors")
REWARDS = Path("data/rewards")  # They lie outside data/prepared, so imitation cannot read them.
INVERSE = Path("data/prepared/inverse.safetensors")
ENSEMBLE = Path("data/models/ensemble.safetensors")
THRESHOLD = Path("data/models/threshold.json")
WARMSTART = Path("data/models/warmstart.safetensors")
POLICY = Path("data/models/policy.safetensors")
EVIDENCE = Path("data/models/evidence.json")
CHECKPOINTS = Path("data/models/checkpoints")
BASELINES = Path("data/models/baselines")
REPORTS = Path("reports")
METRICS = REPORTS / "metrics.json"
TRACES = REPORTS / "traces.json"
CURVES = REPORTS / "curves"
PLOTS = REPORTS / "plots"
TIMINGS = REPORTS / "timings"
ANSWERS = Path("data/preferences/answers")
RUNS = Path("runs")
# In the temporary copy of `understudy train`, this variable names the user's own folder.
FOR_WORKSPACE = "UNDERSTUDY_FOR_WORKSPACE"


@dataclass(frozen=True)
class Outputs:
    """These paths say where a pipeline keeps its settings, its policy and its reports."""

    settings: Path = SETTINGS
    policy: Path = POLICY
    reports: Path = REPORTS
    pipeline: Path = PIPELINE
    root: Path = Path()  # The module's constant paths are relative to this.

    def under(self, root: Path) -> "Outputs":
        return Outputs(*(root / path for path in astuple(self)))

    @property
    def inputs(self) -> Path:
        """It lists the user's files that were read, with their digests."""
        return self.settings / "inputs.json"

    @property
    def snapshots(self) -> Path:
        return self.policy.with_name("snapshots")

    @property
    def data_sets(self) -> Path:
        return self.policy.with_name("sets")

    @property
    def expert(self) -> Path:
        """A method that imitates on the simulator keeps the expert's data here."""
        return self.policy.with_name("expert.h5")

    @property
    def expert_summary(self) -> Path:
        return self.expert.with_suffix(".json")

    @property
    def ensemble(self) -> Path:
        return self.policy.with_name(ENSEMBLE.name)

    @property
    def metrics(self) -> Path:
        return self.reports / METRICS.name

    @property
    def page(self) -> Path:
        return self.reports / "report.html"

    @property
    def charts(self) -> Path:
        """The charts are kept here, since the page is written only once the run has its name."""
        return self.reports / "charts.json"

    @property
    def curves(self) -> Path:
        return self.reports / CURVES.name

    @property
    def plots(self) -> Path:
        return self.reports / PLOTS.name

    @property
    def timings(self) -> Path:
        return self.reports / TIMINGS.name


MAIN = Outputs()


def online(learner: str, family: str = "online") -> Outputs:
    """Return the output paths of one learner of a method that has its own pipeline in stages/."""
    data, reports = Path("data", family), REPORTS / family / learner
    pipeline = "stages" / Path(family) / PIPELINE
    return Outputs(data / "settings" / learner, data / learner / POLICY.name, reports, pipeline)


def params_of(family: str) -> Path:
    return Path("stages", family, PARAMS.name)


def policy_path(name: str) -> Path:
    """Return the path of the weights of `milo`, or of the baseline with this name."""
    return POLICY if name == "milo" else BASELINES / f"{name}.safetensors"


def workspace() -> Path:
    """Return the user's project folder, even when an experiment runs in a temporary copy."""
    return Path(os.environ.get(FOR_WORKSPACE) or os.environ.get("DVC_ROOT") or Path.cwd())


def is_workspace() -> bool:
    return workspace().resolve() == Path.cwd()


def runs_folder() -> Path:
    return RUNS if is_workspace() else workspace() / RUNS


def require_project() -> None:
    if not PARAMS.exists() or not PIPELINE.exists():
        raise UnderstudyError(f"{Path.cwd()} is not a project's root; `understudy init` makes one")


def local_folder(name: str = "") -> Path:
    """Return a folder for checkpoints, locks and the like. Experiments share it; git ignores it."""
    root = workspace() / ".resume"
    (root / name).mkdir(parents=True, exist_ok=True)
    if not (ignore := root / ".gitignore").exists():
        ignore.write_text("*\n")
    return root / name


def project_id() -> str:
    """Return a random id that marks this project's runs on a shared server, and survives a move."""
    if not (path := local_folder() / "project_id").exists():
        with atomic_path(path) as partial:
            partial.write_bytes(os.urandom(8))
    return path.read_bytes().hex()


def template_folder() -> Path:
    """Return the folder of a new project's files: in the installed package, or the clone's root."""
    package = Path(__file__).resolve().parents[1]
    return package / "template" if (package / "template").is_dir() else package.parent
