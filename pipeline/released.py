"""Released functions that have no successor of the same shape. Only aliases.toml leads here."""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .core.config import Config
from .core.errors import UnderstudyError
from .core.files import read_record, write_record
from .core.task import Task
from .datasets.config import DataConfig
from .datasets.episodes import Episodes
from .datasets.load import load_named
from .evaluation.figures import online_figure, save_figures
from .methods.common.config import LearningConfig
from .methods.common.data import read_given
from .methods.common.input_digests import code_digests
from .methods.common.results import imitation_results, learner_results
from .methods.common.template import (
    ON_SIMULATOR,
    SHARED_KEYS,
    base_share,
    learning_shares,
    named_tasks,
)
from .methods.milo.results import data_tags
from .methods.milo.settings import stage_settings
from .methods.online.config import OnlineConfig
from .methods.params import Params
from .methods.registry import find_method, methods
from .methods.spec import Method, Request, Shares
from .methods.stage import Inputs
from .project import layout
from .project.curves import read_curves
from .project.digests import fingerprint, tree_digests
from .project.layout import Outputs
from .project.validation import validate
from .runtime.driver.dvc_files import stage_bodies
from .runtime.driver.process import run_command
from .runtime.driver.run import run_stage
from .runtime.driver.stage import Stage
from .runtime.params.resolver import check_device, configure, requests
from .runtime.params.settings import MethodRun
from .runtime.params.source_digests import with_sources
from .runtime.tracking import experiment_row
from .runtime.tracking.report import show_and_track, source_tag

GAIL_PARAMS, SOURCE, LIFE_PARAMS = map(layout.params_of, ("gail", "impala", "planning"))
MOPO_PARAMS, OBSERVATION_PARAMS = map(layout.params_of, ("mopo", "observation"))
SNAPSHOTS = layout.TEACHER_SNAPSHOTS
Given = Mapping[str, Any]


def _method(kind: type[LearningConfig]) -> Method:
    """A config of the user's own need not have a spec."""
    known = (x for x in methods() if x.name == kind.family)
    return replace(next(known, replace(ON_SIMULATOR, package=kind.family)), config=kind)


def resolve(kind: type[LearningConfig], name: str, task: Task, given: Given, source: Path) -> Any:
    return configure(_method(kind), name, task, given, source)


def resolve_observation(name: str, task: Task, given: Given) -> Any:
    return configure(find_method("observation")[0], name, task, given)


def check_combination(name: str, config: LearningConfig, task: Task) -> None:
    method = _method(type(config))
    if conflicts := list(method.conflicts(Request(method, name, Params(), {}, config, [task]))):
        raise UnderstudyError("\n".join(conflicts))


def with_presets(kind: type[Config], layers: Iterable[Given], given: Given, source: Path) -> Any:
    return validate(kind, source, *layers, given)


def tuned_for(task: Task, presets: Given, *keys: str) -> list[dict[str, Any]]:
    name = task.env_id.rpartition(":")[2]
    tuned = (layers for start, layers in presets["tasks"].items() if name.startswith(start))
    return [layers.get(key, {}) for layers in tuned for key in keys]


def task_and_base(params: Params, place: object = layout.PARAMS) -> tuple[Task, dict[str, Any]]:
    check_device(params.device)
    base = params.model_dump(include=set(SHARED_KEYS)) | {"code": code_digests(params)}
    return named_tasks(params, None, place)[0], base


def listed_learners(
    kind: type[LearningConfig], params: Params, given: Given, source: Path
) -> Iterator[tuple[str, Any, Shares]]:
    for x in requests(_method(kind), params, given):
        yield x.learner, x.config, learning_shares(x) | {"base": base_share(x)}


def learning_settings(
    kind: type[LearningConfig], params: Params, given: Given
) -> dict[str, Shares]:
    return {x.learner: learning_shares(x) for x in requests(_method(kind), params, given)}


def _settings(name: str, params: Params, given: Given) -> dict[str, Shares]:
    return {x.learner: x.method.shares(x) for x in requests(find_method(name)[0], params, given)}


resolve_online = partial(resolve, OnlineConfig)
(
    online_settings,
    gail_settings,
    impala_settings,
    life_settings,
    mopo_settings,
    observation_settings,
) = (partial(_settings, x) for x in ("online", "gail", "impala", "planning", "mopo", "observation"))


def write_shares(settings: Mapping[str, Shares], family: str = "online") -> None:
    for learner, shares in settings.items():
        for name, share in shares.items():
            write_record(layout.online(learner, family).settings / f"{name}.json", share)


def write_settings(params: Params, adaptations: Given | None = None) -> None:
    shares = {"all": params.model_dump()} | stage_settings(params, adaptations or {})
    MethodRun(method := find_method()[0], "", with_sources(method, shares), ()).write_settings()


def code_tag(pipeline: Path, own_code: object) -> dict[str, str]:
    method = next((x for x in methods() if x.outputs().pipeline == pipeline), None)
    listed = {x for body in stage_bodies(pipeline).values() for x in body.get("deps", ())}
    code = (
        with_sources(method, {}) if method else tree_digests(x for x in listed if x.endswith(".py"))
    )
    return {"understudy.code": fingerprint(code, own_code)[:8]}


def _with_main_tags(write: Callable[..., str]) -> Callable[..., str]:
    def tagged(
        params: Given, metrics: Given, outputs: Outputs = layout.MAIN, origin: Given | None = None
    ) -> str:
        return write(
            params,
            metrics,
            outputs,
            origin or data_tags() | source_tag(find_method()[0], layout.MAIN),
        )

    return tagged


track, write_row = map(_with_main_tags, (experiment_row.track, experiment_row.write_row))


def report(family: str, outputs: Outputs, more: dict[str, Any], tags: dict[str, str]) -> None:
    code = code_tag(outputs.pipeline, read_record(outputs.settings / "all.json")["code"])
    show_and_track(learner_results(outputs, more), outputs, tags | code)


def report_imitation(family: str, learner: str) -> None:
    found = imitation_results(outputs := layout.online(learner, family))
    show_and_track(found, outputs, code_tag(outputs.pipeline, None))


def plot(learner: str, family: str = "online", *xlabel: str) -> None:
    outputs = layout.online(learner, family)
    save_figures({"train": online_figure(read_curves(outputs)["train"], *xlabel)}, outputs.plots)


def run_online_stage(
    name: str, main: Callable[[Stage], None], learner: str, family: str = "online"
) -> None:
    run_stage(name, main, outputs=layout.online(learner, family))


run_gail_stage = partial(run_online_stage, family="gail")


def source(role: str, given: str | None = None) -> Path:
    return layout.user_path(given) if given else layout.COLLECTED / f"{role}.h5"


def read(role: str, config: DataConfig) -> tuple[str, Episodes]:
    if getattr(config, role):
        return read_given(role, config, Inputs())
    return load_named([source(role)], Path(), DataConfig())


def expert_path(outputs: Outputs) -> Path:
    return outputs.expert


def summary_path(outputs: Outputs) -> Path:
    return outputs.expert_summary


def weights_path(outputs: Outputs, name: str) -> Path:
    return outputs.policy.with_stem(name)


def snapshots_of(stage: Stage) -> Path:
    return stage.outputs.snapshots


def script_names(script: str) -> dict[str, Any]:
    """Those that every `stages.<method>.<stage>` had."""
    _, family, stage = script.split(".")
    method, names = find_method(family)[0], dict[str, Any](FAMILY=family)
    if stage in method.stages:
        names["main"] = method.load(method.stages[stage])
    elif stage != "settings":
        names["main"] = partial(importlib.import_module(f"stages.{stage}").main, family)
    return names


def run_script(script: str) -> None:
    (_, family, stage), main = script.split("."), importlib.import_module(script).main
    if stage in find_method(family)[0].stages:
        run_online_stage(stage, main, sys.argv[1], family)
    else:
        run_command(lambda: main(*sys.argv[1:]))
