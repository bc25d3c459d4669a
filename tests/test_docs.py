"""The manual is true: its commands run, at tiny sizes, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
from contextlib import chdir
from string import Template

import numpy as np
import pandas as pd
import pytest
import typer.main
from dvc.cli import parse_args
from dvc.utils.cli_parse import to_path_overrides
from dvc.utils.hydra import apply_overrides
from ruamel.yaml import YAML

from pipeline.cli.__main__ import app
from pipeline.project.validation import overlay, read_yaml
from tests import reference
from tests.code_deps import ROOT
from tests.projects import EVERY_STAGE, make_project, run_here, run_online, runs
from tests.test_impala import SMALL as IMPALA
from tests.test_impala import trained_here

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FEW = {"episodes": 1, "snapshots": 1, "snapshot_episodes": 1}
ROLLOUTS = {"steps": 800, "envs": 2, "rollout_steps": 100, "evaluation": FEW, "ppo": {"epochs": 1}}
SAC = {"critic_hidden": [8], "batch_size": 16}
ONLINE_SAC = SAC | {"warmup_steps": 100, "updates_per_step": 0.02}
MODEL = {"model": {"hidden": [8], "steps": 4}, "branches": {"count": 20}}
NET = {"first_steps": 2, "steps": 2}
TINY = {
    "online": ROLLOUTS | {"sac": ONLINE_SAC, "grades": {"steps": 200}},
    "gail": ROLLOUTS | {"cloning": {"steps": 2}, "discriminator": {"warmup_updates": 0}},
    "observation": {"iterations": 2, "random_episodes": 2, "episodes": 1, "inverse": NET}
    | {"policy": NET, "success": {"trial_episodes": 1}, "evaluation": {"episodes": 1}},
    # test_human_teacher.py plays the person.
    "preferences": ROLLOUTS
    | {"teacher": "oracle", "pretraining": {"steps": 200, "epochs": 1}, "queries": {"budget": 4}},
    "mbpo": MODEL | {"steps": 200, "sac": ONLINE_SAC, "evaluation": FEW},
    "mopo": MODEL | {"updates": 4, "sac": SAC, "evaluation": {"episodes": 1}},
    "planning": {"steps": 8, "mppi": {"horizon": 3, "samples": 2}},
    "impala": IMPALA | {"steps": 200, "evaluation": FEW},
}


def commands(page):
    """Each `./run` line of its shell blocks, and each row of the README's table, as words."""
    text, variables = page.read_text("utf-8"), {}
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).replace("\\\n", "").splitlines()
    lines += re.findall(r"`(\./run (?:dvc exp run stages|understudy node)[^`]*)`", text)
    lines += [
        f"./run dvc exp run {x}" for x in re.findall(r"\| `((?:-S|stages/)[^`]*=[^`]*)` \|", text)
    ]
    for line in lines:
        words = shlex.split(Template(line).safe_substitute(variables), comments=True)
        if len(words) == 1 and "=" in words[0]:
            variables.update([words[0].split("=", 1)])
        elif words[:1] == ["./run"] and "&&" not in words:
            yield tuple(words[1:])


COMMANDS = {words: page.stem for page in PAGES for words in commands(page)}
EXPERIMENTS = {x: page for x, page in COMMANDS.items() if x[:3] == ("dvc", "exp", "run")}
# The main pipeline's are run once each way; test_online_pipeline.py feeds it graded data.
RUN = [
    x
    for x, page in EXPERIMENTS.items()
    if page == "README" or "dvc.yaml" in x[3] or page == "system"
]


def write_data(project, task):
    """Random steps, in the files that the manual names."""
    draws = np.random.default_rng(0)
    width = {"CartPole-v1": 4, "MountainCar-v0": 2}.get(task, 3)
    actions = draws.uniform(-2, 2, 400) if width == 3 else draws.integers(2, size=400)
    observations, ends = draws.uniform(-0.05, 0.05, (400, width)), np.arange(400) % 50 == 49
    np.savez(project / "shown.npz", observations=observations, actions=actions, timeouts=ends)
    np.savez(project / "states.npz", observations=observations, timeouts=ends)
    states = pd.DataFrame(observations).add_prefix("obs_").assign(episode=np.arange(400) // 50)
    states.to_csv(project / "states.csv", index=False)
    states.assign(action=actions).to_csv(project / "shown.csv", index=False)
    states.assign(action=actions, reward=-(actions**2)).to_csv(project / "logs.csv", index=False)


def apply_settings(project, words):
    """As DVC does, which refuses a key that the file lacks."""
    with chdir(project):
        arguments = parse_args(list(words[1:]))
        for file, overrides in to_path_overrides(arguments.set_param).items():
            apply_overrides(file, overrides)
    return arguments.targets[0].split("/")[1] if arguments.targets else None


def shrink(file, changes):
    YAML().dump(overlay(read_yaml(file), changes), file)


@pytest.mark.parametrize("words", RUN, ids=lambda x: f"{EXPERIMENTS[x]} {x[3]}")
def test_a_documented_experiment_ends_with_its_row(words, tmp_path):
    project = make_project(tmp_path)
    family = apply_settings(project, words)
    write_data(project, read_yaml(project / "params.yaml")["task"])
    shrink(project / "params.yaml", {"data": {"labelling": {"steps": 5}}})
    if not family:
        run_here(project, *EVERY_STAGE)
        assert len(runs(project, "understudy")) == 1
        return
    shrink(file := project / "stages" / family / "params.yaml", TINY[family])
    if family == "mopo":
        run_here(project, "validate", "collect", "prepare", "baselines")
    for learner in (learners := read_yaml(file)["learners"]):
        if family == "impala":  # test_cluster.py runs its actors on Ray.
            run_online(project, learner, "validate", family=family)
            trained_here(project)
            run_online(project, learner, "evaluate", "plot", "report", family=family)
        else:
            run_online(project, learner, family=family)
    assert len(runs(project, "understudy")) == len(learners)


def test_every_other_command_has_flags_and_keys_that_exist(tmp_path):
    project, own = make_project(tmp_path), typer.main.get_command(app).commands
    assert len(RUN) > 12 and len(COMMANDS) > 50
    for words in COMMANDS.keys() - RUN:
        if words in EXPERIMENTS:
            shutil.copy(ROOT / "params.yaml", project)
            apply_settings(project, words)
        elif words[:1] == ("dvc",):
            assert parse_args(list(words[1:])).func
        elif words[:1] == ("understudy",):
            assert own[words[1]].make_context(words[1], list(words[2:])).params
        elif words[:2] == ("python", "-m"):
            assert (ROOT / f"{words[2].replace('.', '/')}.py").exists()


@pytest.mark.parametrize("page", ["extending", "planning"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.S)
    (tmp_path / "slider.py").write_text(blocks[0])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    exec("\n".join(blocks), names := {})
    assert names.keys() & {"distances", "plan"}


def test_the_reference_is_that_of_the_config_types():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "./run python -m tests.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings], link
