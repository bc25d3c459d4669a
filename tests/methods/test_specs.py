"""What every method's folder must hold, and how names and keys find their method."""

import re
import sys
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from pipeline.core.errors import UnderstudyError
from pipeline.envs.tasks import TASKS
from pipeline.methods.registry import find_method, methods
from pipeline.project.validation import flatten, read_yaml, validate
from pipeline.runtime.params.resolver import Presets, configure
from tests.projects import ROOT, command, make_project

WITH_OWN_FILES = pytest.mark.parametrize("method", methods()[1:], ids=lambda x: x.name)


def layers_of(method):
    for path in method.presets:
        presets = validate(Presets, path, read_yaml(path))
        for section in (presets.learners, presets.actions, presets.traits, *presets.tasks.values()):
            yield from section.values()
        yield presets.all


@WITH_OWN_FILES
def test_every_preset_is_valid_and_the_shipped_file_masks_none(method):
    shipped = read_yaml(ROOT / method.params_file)
    for layer in layers_of(method):
        validate(method.config, "presets.yaml", layer)
        assert all(flatten(shipped).get(key, "auto") == "auto" for key in flatten(layer))
    # So Python, which reads no params file, trains what the command does.
    assert validate(method.config, method.params_file, shipped) == method.config()


@pytest.mark.parametrize("name", ["online", "gail"])
def test_the_shipped_files_comments_are_true(name):
    text = (ROOT / (method := find_method(name)[0]).params_file).read_text()
    spelled_out = re.sub(r": auto(}?) +#[^\[\n]*\[(.*)\]\n", r": \2\1\n", text)
    commented = flatten(YAML(typ="safe").load(spelled_out))
    assert commented.items() <= flatten(method.config().model_dump()).items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("all: {stesp: 5}", "presets.yaml: stesp: unknown key; did you mean steps"),
        ("traits: {pictures: {grades: {steps: 0}}}", "presets.yaml: grades: unknown key"),
        ("task: {}", "presets.yaml: task: unknown key; did you mean tasks"),
    ],
)
def test_a_presets_unknown_key_is_refused(tmp_path, text, message):
    (path := tmp_path / "presets.yaml").write_text(text)
    method = replace(find_method("gail")[0], shared_presets=(path,))
    with pytest.raises(UnderstudyError, match=message):
        configure(method, "ppo", TASKS["pendulum"], {})


def test_every_name_finds_its_method_and_learner():
    names = ("milo", "SAC", "gail", "gail-npg", "prefppo", "iupe", "polo", "planning-ppo", "ppo")
    assert [f"{x.name} {learner}".strip() for x, learner in map(find_method, names)] == [
        *("milo", "online sac", "gail ppo", "gail npg", "preferences ppo", "observation iupe"),
        *("planning polo", "planning ppo", "online ppo"),
    ]


def test_listing_the_methods_and_checking_the_main_params_need_no_torch(tmp_path):
    script = (
        "import sys, stages.validate, pipeline.cli.methods as x; stages.validate.main(); "
        "x.methods(); assert not {'torch', 'mlflow'} & set(sys.modules)"
    )
    table = command(make_project(tmp_path), sys.executable, "-c", script)
    assert re.search(r"^milo +yes +yes +- +- ", table, re.M)
    assert re.search(r"^vpg, a2c, ppo, npg, acktr, sac +- +- +yes +yes ", table, re.M)
