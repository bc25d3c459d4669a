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
# By stage, what it reads and nothing else, so that no other change runs it again; and `all`.
Shares = dict[str, dict[str, Any]]


def learners_of(kind: type[Config]) -> tuple[str, ...]:
    listed = kind.model_fields.get("learners")
    return get_args(get_args(listed.annotation)[0]) if listed else ()


@dataclass(frozen=True)
class Request:
    """One learner of a method, with its presets applied."""

    method: "Method"
    learner: str
    params: "Params"  # params.yaml
    given: Mapping[str, Any]  # the method's own params, as the user wrote them
    config: Any  # of the type `method.config`
    tasks: Sequence["Task"] = ()
    inputs: Inputs = field(default_factory=Inputs)


@dataclass(frozen=True)
class Results:
    """What a finished run shows, and puts in its MLflow row."""

    params: dict[str, Any]
    metrics: dict[str, Any]
    text: str
    tags: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Method:
    package: str  # its folder, which gives it its name
    title: str
    needs: tuple[Need, ...]
    config: type[Config]
    # The recipe: in order, each stage's `module:function`. A leading dot means its own folder.
    stages: Mapping[str, str]
    shares: Callable[[Request], Shares]
    results: Callable[[Outputs], Results]
    figures: str  # a `module:function` from its outputs to figures by name
    headline_metrics: tuple[str, ...]  # runs are ranked by the first that they have
    reads: tuple[str, ...] = ()  # the keys of params.yaml that it reads beside its own file
    upstream: tuple[str, ...] = ()  # the main pipeline's stages that it builds on
    page: str = ""  # a `module:function` that draws the charts of its page from its outputs
    usual_learner: str = ""
    other_names: Mapping[str, str] = field(default_factory=dict)  # each with its learner
    label: str = "{name}-{learner}"  # in its MLflow row
    shared_presets: tuple[Path, ...] = ()  # beneath presets.yaml in its folder
    # Those that it runs a simulator of. The first chooses presets.
    tasks: Callable[["Params", Any], Sequence["Task"]] = lambda params, config: ()
    traits: Callable[[Any, str], Collection[str]] = lambda config, learner: ()  # choose presets
    conflicts: Callable[[Request], Iterable[str]] = lambda request: ()  # why it cannot run

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    @property
    def learners(self) -> tuple[str, ...]:
        """None for the main pipeline, whose params and outputs are at the top level."""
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
