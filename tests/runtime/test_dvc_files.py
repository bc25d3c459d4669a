"""The dvc.yaml files agree with the specs, and each stage's digest covers just the code it uses."""

import importlib
import sys

import pytest

from pipeline.core.errors import UnderstudyError
from pipeline.methods.milo.settings import STAGE_KEYS
from pipeline.methods.registry import find_method, methods
from pipeline.runtime.driver.dvc_files import stage_bodies
from pipeline.runtime.params.source_digests import imported_files, stage_modules
from tests.projects import ROOT, command

METHODS = pytest.mark.parametrize("method", methods(), ids=lambda x: x.name)


@pytest.fixture(autouse=True)
def _in_the_project(monkeypatch):
    monkeypatch.chdir(ROOT)


def files_of(method, stage):
    return imported_files(*stage_modules(find_method(method)[0])[stage])


@METHODS
def test_a_pipeline_has_its_recipes_stages_and_each_depends_on_its_settings(method):
    bodies = stage_bodies((places := method.outputs("${item}")).pipeline)
    assert list(bodies) == ["validate", *method.stages, "plot", "report"]
    for name in (*method.stages, "plot"):
        assert f"{places.settings}/{name}.json" in bodies[name]["deps"]
        assert not [dep for dep in bodies[name]["deps"] if dep.endswith(".py")]


@pytest.mark.parametrize("name", STAGE_KEYS)
def test_a_main_stage_declares_its_params_and_runs_the_specs_recipe(name):
    milo, _ = find_method()
    assert tuple(stage_bodies()[name]["params"]) == STAGE_KEYS[name]
    assert importlib.import_module(f"stages.{name}").main is milo.load(milo.stages[name])


def test_a_syntax_error_in_any_module_is_named(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").write_text("import os\ndef (")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UnderstudyError, match=r"mine/__init__\.py, line 2"):
        imported_files("mine")


def test_a_digest_covers_every_module_that_a_stage_really_loads():
    script = "import sys, stages.optimize; print(*sys.modules)"
    loaded = command(ROOT, sys.executable, "-c", script).split()
    files = (f"{x.replace('.', '/')}.py" for x in loaded if x.startswith(("pipeline.", "stages.")))
    own = {file for file in files if (ROOT / file).exists()}
    assert own - set(files_of("milo", "optimize")) == {
        "pipeline/project/console.py",
        "pipeline/runtime/driver/fork_server.py",
        "pipeline/runtime/driver/output_files.py",
        "pipeline/runtime/driver/process.py",
        "pipeline/runtime/locks.py",
        "pipeline/runtime/tracking/stage_log.py",
        "pipeline/runtime/tracking/store_location.py",
    }


@pytest.mark.parametrize(
    ("method", "stages", "parts"),
    [
        (
            "milo",
            ["collect", "prepare", "ensemble"],
            [
                "learners/npg",
                "learners/cloning",
                "rewards/",
                "figures",
                "milo/recipe",
                "optimise.py",
            ],
        ),
        ("milo", ["ensemble", "warmstart", "optimize"], ["formats/", "tables/", "gail", "spec.py"]),
        ("gail", ["prepare", "baseline"], ["learners/ppo", "adversarial", "milo/"]),
        ("sac", ["train"], ["common/evaluate", "online/grades", "figures"]),
    ],
)
def test_a_stage_depends_on_no_code_that_it_does_not_use(method, stages, parts):
    files = {file for stage in stages for file in files_of(method, stage)}
    assert "pipeline/runtime/driver/stage.py" in files
    assert [file for file in files if any(part in file for part in parts)] == []
