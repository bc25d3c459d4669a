"""A method as one object. Shared code asks it what to do, and never which method it is.

Specs import no torch, so that `validate` is quick. They name their recipes instead.
"""

import importlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from ..core.config import Config
from ..project import layout
from ..project.layout import PACKAGE, Outputs
from .stage import Inputs

if TYPE_CHECKING:
    from ..core.task import Task
    from .params import Params

Need = Literal["logs", "expert", "simulator", "rewards"]
# This maps each stage to the settings that it reads, so that no other change runs it again.
# The key `all` has every setting.
Shares = dict[str, dict[str, Any]]


def learners_of(kind: type[Config]) -> tuple[str, ...]:
    listed = kind.model_fields.get("learners")
    return get_args(get_args(listed.annotation)[0]) if listed else ()


@dataclass(frozen=True)
class Request:
    """This asks for a run of one learner of a method, whose presets have been applied."""

    method: "Method"
    learner: str
    params: "Params"  # params.yaml
    given: Mapping[str, Any]  # the method's own params, as the user wrote them
    config: Any  # of the type `method.config`
    tasks: Sequence["Task"] = ()
    inputs: Inputs = field(default_factory=Inputs)


@dataclass(frozen=True)
class Results:
    """A finished run shows these, and puts them in its MLflow row."""

    params: dict[str, Any]
    metrics: dict[str, Any]
    text: str
    tags: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Method:
    """A reference is a `module:function`, in which a leading dot means the method's own folder."""

    package: str  # Its last part is the method's name.
    title: str
    needs: tuple[Need, ...]
    config: type[Config]
    stages: Mapping[str, str]  # This is the recipe: a reference for each stage, in order.
    shares: Callable[[Request], Shares]
    results: Callable[[Outputs], Results]
    figures: str  # It refers to a function from the outputs to figures by name.
    headline_metrics: tuple[str, ...]  # Runs are ranked by the first of these that they have.
    reads: tuple[str, ...] = ()  # It reads these keys of params.yaml, besides its own file.
    upstream: tuple[str, ...] = ()  # It builds on these stages of the main pipeline.
    page: str = ""  # It refers to a function of the outputs and cores that draws the page's charts.
    usual_learner: str = ""
    other_names: Mapping[str, str] = field(default_factory=dict)  # Each stands for one learner.
    label: str = "{name}-{learner}"  # Its MLflow rows name the method so.
    shared_presets: tuple[Path, ...] = ()  # Its own presets.yaml overrides these.
    # It simulates these tasks. The first of them, and its traits, choose among the presets.
    tasks: Callable[["Params", Any], Sequence["Task"]] = lambda params, config: ()
    traits: Callable[[Any, str], Collection[str]] = lambda config, learner: ()
    conflicts: Callable[[Request], Iterable[str]] = lambda request: ()  # Each prevents the run.

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    @property
    def learners(self) -> tuple[str, ...]:
        """The main pipeline has none, and keeps its params and outputs at the top level."""
        return learners_of(self.config)

    @property
    def params_file(self) -> Path:
        return layout.params_of(self.name) if self.learners else layout.PARAMS

    @property
    def presets(self) -> list[Path]:
        own = Path(__file__).parent / self.name / "presets.yaml"
        return [*self.shared_presets, *([own] if own.exists() else [])]

    def outputs(self, learner: str = "") -> Outputs:
        return layout.online(learner, self.name) if self.learners else layout.MAIN

    def module_of(self, reference: str) -> str:
        module = reference.partition(":")[0]
        return f"{self.package}{module}" if module.startswith(".") else f"{PACKAGE}.{module}"

    def load(self, reference: str) -> Any:
        return getattr(importlib.import_module(self.module_of(reference)), reference.split(":")[1])
