"""The online learners, each of which is also a method by its own name."""

from collections.abc import Iterator
from dataclasses import replace

from ...core.files import read_record
from ...project.layout import Outputs
from ..common.checks import learning_conflicts, size_conflicts
from ..common.results import learner_results
from ..common.template import ON_SIMULATOR, learning_shares
from ..spec import Request, Results, Shares, learners_of
from .config import OnlineConfig


def conflicts(request: Request) -> Iterator[str]:
    config: OnlineConfig = request.config
    yield from learning_conflicts(request)
    if graded := config.grades.steps:
        if request.tasks[0].image_shape:
            yield "grades.steps: should be 0, since graded data sets hold no pictures"
        between = config.total_steps // config.evaluation.snapshots
        sizes = {"grades.steps": graded, "steps / evaluation.snapshots": between}
        yield from size_conflicts(request, sizes)


def shares(request: Request) -> Shares:
    found = learning_shares(request, collect=["grades"])
    found["train"]["keeps_replay"] = request.config.grades.steps > 0
    return found


def results(outputs: Outputs) -> Results:
    return learner_results(outputs, {"grades": read_record(outputs.data_sets / "grades.json")})


METHOD = replace(
    ON_SIMULATOR,
    package=__package__,
    title="Online reinforcement learning",
    config=OnlineConfig,
    stages={**ON_SIMULATOR.stages, "collect": ".grades:collect_grades"},
    shares=shares,
    results=results,
    other_names={name: name for name in learners_of(OnlineConfig)},
    label="{learner}",
    conflicts=conflicts,
)
