import ast

import pytest

from pipeline.methods.milo.settings import STAGE_KEYS
from pipeline.project.validation import read_yaml
from tests.code_deps import PIPELINES, ROOT, imported_files, stage_bodies

STAGES = {
    name if path.parent == ROOT else f"{path.parent.name}/{name}": body
    for path in PIPELINES
    for name, body in stage_bodies(read_yaml(path)).items()
}


@pytest.mark.parametrize("name", STAGES)
def test_code_deps_are_exactly_what_a_stage_imports(name):
    listed = [dep for dep in STAGES[name]["deps"] if dep.endswith(".py")]
    assert listed == imported_files(STAGES[name]["cmd"]), "./run python -m tests.code_deps"


def test_unlisted_package_files_hold_no_code():
    files = [*ROOT.glob("pipeline/**/__init__.py"), *ROOT.glob("stages/**/__init__.py")]
    with_code = [path for path in files if len(ast.parse(path.read_text()).body) > 1]
    assert with_code == [ROOT / "pipeline/runtime/__init__.py", ROOT / "stages/__init__.py"]


@pytest.mark.parametrize("name", STAGE_KEYS)
def test_declared_params_are_those_a_stage_is_given(name):
    assert tuple(STAGES[name]["params"]) == STAGE_KEYS[name]
    assert f"data/settings/{name}.json" in STAGES[name]["deps"]


def test_the_ensemble_depends_on_no_policy_or_plotting_code():
    for name in ("collect", "prepare", "ensemble"):
        for part in ("learners/", "rewards/", "figures", "milo", "presets"):
            assert not [dep for dep in STAGES[name]["deps"] if part in dep]
