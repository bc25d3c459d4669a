"""MPPI, POLO and adaptive online planning, and two learners to compare them with."""

from collections.abc import Iterator

from ...core.errors import UnderstudyError
from ...core.references import source_files
from ...evaluation.labels import ONLINE_METRIC
from ...project.digests import file_digest
from ..common.results import learner_results
from ..common.template import base_share
from ..spec import Method, Request, Shares
from .config import PlanningConfig

_SECTIONS = {
    "mppi": ("mppi",),
    "polo": ("mppi", "values"),
    "aop": ("mppi", "values", "prior", "adaptive"),
    "vpg": ("rehearsal", "vpg"),
    "ppo": ("rehearsal", "ppo"),
}


def conflicts(request: Request) -> Iterator[str]:
    from ...envs.scenes import scene_named  # It imports torch.

    try:
        scene_named(request.config.scene)
    except UnderstudyError as error:
        yield str(error)


def shares(request: Request) -> Shares:
    scene, keys = request.config.scene, {"scene", "steps", "goals", *_SECTIONS[request.learner]}
    code = {str(x): file_digest(x) for x in source_files(scene)} if ":" in scene else {}
    own = {"task": scene, "code": code, "online": request.config.model_dump(include=keys)}
    return {stage: base_share(request) | own for stage in ("all", "train", "evaluate")}


METHOD = Method(
    package=__package__,
    title="Planning in a MuJoCo model",
    needs=("simulator", "rewards"),
    config=PlanningConfig,
    stages={"train": ".recipe:train", "evaluate": ".evaluate:evaluate"},
    shares=shares,
    results=learner_results,
    figures="report.figures:training_figures",
    headline_metrics=(ONLINE_METRIC,),
    reads=("seed", "threads"),
    usual_learner="polo",
    other_names={name: name for name in ("mppi", "polo", "aop")},
    traits=lambda config, learner: (config.scene, f"{config.scene} with {learner}"),
    conflicts=conflicts,
)
