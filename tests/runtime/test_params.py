import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pipeline.core.errors import UnderstudyError
from pipeline.envs.tasks import TASKS
from pipeline.methods.milo.settings import PRESETS
from pipeline.methods.params import Params
from pipeline.project.validation import flatten, overlay, read_yaml
from pipeline.runtime.params.resolver import resolve_params
from tests.projects import ROOT

SHIPPED = ROOT / "params.yaml"


def load_params(path):
    return resolve_params(read_yaml(path), path)


def resolve(**given):
    return resolve_params(given, Path("params.yaml"))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"seed": "abc"}, "seed: should be a valid integer, but is 'abc'"),
        ({"seed": True}, "seed: should be a valid integer"),
        ({"task": "walker"}, "task: should be 'hopper', 'walker2d'"),
        ({"task": "cartpole-v1"}, "task: .* did you mean CartPole-v1"),
        ({"Seed": 1}, "Seed: unknown key; did you mean seed"),
        ({"reward": {"penalty_weight": "0,3"}}, "reward.penalty_weight: should be a valid number"),
        ({"system": {"healthy": [{"low": 1}]}}, "system.healthy.0.column: is missing"),
        ({"task": None, "monitor": {"every": 1}}, "monitor.every: .* no simulator"),
        ({"threads": 0}, "threads: should be greater than or equal to 1"),
        (
            {"ensemble": {"member": 3}},
            "ensemble.member: unknown key; did you mean ensemble.members",
        ),
        ({"ensemble": {"stpes": "auto"}}, "ensemble.stpes: unknown key"),
        ({"ensemble": {"members": 1}}, "ensemble.members: should be greater than or equal to 2"),
        ({"ensemble": {"steps": 1.5}}, "ensemble.steps: should be a valid integer"),
        ({"ensemble": {"hidden": [64, 0]}}, "ensemble.hidden.1: should be greater"),
        ({"optimize": {"imagination": {"steps": 10**6}}}, "optimize.imagination: episodes x steps"),
        ({"ensemble": 3}, "ensemble: should be a section"),
        ({"threshold": {"quantile": 1.5}}, "threshold.quantile: should be less than or equal to 1"),
        ({"reward": {"penalty_weight": float("nan")}}, "reward.penalty_weight: should be a finite"),
        ({"data": {"offline": ""}}, "data.offline: .* at least 1 character"),
    ],
)
def test_a_wrong_value_is_named(given, message):
    with pytest.raises(UnderstudyError, match=f"params.yaml: {message}"):
        resolve(**given)


def test_a_given_value_beats_the_preset_and_a_tasks_name_sets_no_learning():
    named = {"task", "collect"}
    assert len({resolve(task=x).model_dump_json(exclude=named) for x in TASKS}) == 1
    original = resolve(task="humanoid", preset="original", ensemble={"hidden": "auto", "steps": 7})
    assert (original.ensemble.hidden, original.ensemble.steps) == ([1024, 1024], 7)
    default = Params().optimize.iterations
    assert (
        resolve(preset="original", optimize={"iterations": default}).optimize.iterations == default
    )


@pytest.mark.parametrize("task", TASKS)
def test_the_original_preset_is_the_same_published_one_on_every_task(task):
    params = resolve_params(read_yaml(SHIPPED) | {"preset": "original", "task": task}, SHIPPED)
    imagination = params.optimize.imagination
    assert imagination.episodes * imagination.steps == 40_000
    assert (params.threshold.quantile, params.reward.kind, imagination.noise) == (1.0, "mmd", 0)
    method = {"ensemble", "threshold", "warmstart", "reward", "optimize"}
    assert params.model_dump(include=method) == resolve(preset="original").model_dump(
        include=method
    )


def test_the_shipped_file_masks_no_preset_and_its_comments_are_true():
    presets, shipped = read_yaml(PRESETS), flatten(read_yaml(SHIPPED))
    assert set(presets["tasks"]) <= set(TASKS)
    for preset in [*presets["tasks"].values(), *presets["presets"].values()]:
        assert all(shipped.get(key, "auto") == "auto" for key in flatten(preset))
    assert load_params(SHIPPED) == resolve()

    def spelled_out(default):
        pattern = r": auto(}?) +#[^\[\n]*\[(.*?)\](?:; with aims, (.*))?\n"
        text = re.sub(pattern, lambda x: f": {x[default] or x[2]}{x[1]}\n", SHIPPED.read_text())
        return flatten(YAML(typ="safe").load(text)) | {"threads": None}

    usual = Params().model_dump()
    for default, values in ((2, usual), (3, overlay(usual, presets["traits"]["has_aims"]))):
        commented = {k: x for k, x in spelled_out(default).items() if x != []}
        assert commented == {key: flatten(values)[key] for key in commented}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_numbers_and_files_as_people_write_them(tmp_path, encoding):
    text = "collect: {offline_steps: 2e5}\r\nreward: {penalty_weight: 1e-06, min_bandwidth: 1}\r\n"
    (tmp_path / "params.yaml").write_bytes(text.encode(encoding))
    params = load_params(tmp_path / "params.yaml")
    assert (params.collect.offline_steps, params.reward.penalty_weight) == (200_000, 0.000001)


@pytest.mark.parametrize("text", ["seed: 0\nseed: 1\n", "seed: [", "", "seed: !!python/name:os.x"])
def test_broken_yaml_is_named(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UnderstudyError, match=r"params\.yaml: "):
        load_params(tmp_path / "params.yaml")
