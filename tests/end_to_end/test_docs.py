"""The manual is true: its commands run, at tiny sizes, and its links lead somewhere."""

import itertools
import re
import shutil
import sys
from contextlib import chdir
from functools import partial
from pathlib import Path

import pytest
import typer.main
from dvc.cli import parse_args
from dvc.utils.cli_parse import to_path_overrides
from dvc.utils.hydra import apply_overrides

import pipeline
from pipeline.cli.__main__ import app
from pipeline.methods.registry import find_method
from pipeline.project import layout
from tests import reference
from tests.manual import (
    PAGES,
    commands,
    laid_out_like_another,
    python_blocks,
    shrink,
    table_commands,
    without_a_person,
    write_data,
)
from tests.methods.test_impala import trained_here
from tests.projects import (
    EVERY_STAGE,
    ROOT,
    TINY,
    make_project,
    run_here,
    run_online,
    runs,
    understudy,
)

COMMANDS = {words: page.stem for page in PAGES for words in commands(page)}
EXPERIMENTS = {x for x in COMMANDS if x[:3] == ("dvc", "exp", "run")}
# test_train.py runs the table's and the new method's under DVC. The crane and the graded data have
# their own tests.
RUN = [
    words
    for words, page in COMMANDS.items()
    if words[:2] == ("understudy", "train")
    and page not in ("README", "first-policy", "experiments", "extending", "logs")
    and " ".join(words) not in table_commands()
    and "medium-replay" not in " ".join(words)
]
RUN += [tuple(x.split()) for x in table_commands() if laid_out_like_another(x)]


def apply_settings(project, words):
    """As DVC does, which refuses a key that the file lacks."""
    with chdir(project):
        arguments = parse_args(list(words[1:]))
        for file, overrides in to_path_overrides(arguments.set_param).items():
            apply_overrides(file, overrides)


def run_in_this_process(experiment, _name):
    apply_settings(project := Path.cwd(), ["dvc", "exp", "run", *experiment.arguments()])
    family, learner = experiment.pipelines[-1].parent.name, experiment.target.partition("@")[2]
    if not family:
        run_here(project, *EVERY_STAGE)
    elif family == "impala":  # test_cluster.py runs its actors on Ray.
        run_online(project, learner, "validate", family=family)
        trained_here(project)
        run_online(project, learner, "evaluate", "plot", "report", family=family)
    else:
        if upstream := find_method(family)[0].upstream:
            run_here(project, "validate", *upstream)
        run_online(project, learner, family=family)


@pytest.mark.parametrize("words", RUN, ids=lambda x: f"{COMMANDS.get(x, 'table')} {x[2]}")
def test_a_documented_run_ends_with_its_row(words, tmp_path, monkeypatch):
    shrink(project := make_project(tmp_path))
    write_data(
        project, dict(itertools.pairwise(words)).get("--task"), "level=level_target" in words
    )
    monkeypatch.setattr("pipeline.cli.train.run_single", run_in_this_process)
    monkeypatch.setenv(layout.FOR_WORKSPACE, str(project))
    understudy(project, *without_a_person(words[1:]))
    assert len(runs(project, "understudy")) == 1


def test_every_other_command_has_flags_and_keys_that_exist(tmp_path):
    project, own = make_project(tmp_path), typer.main.get_command(app).commands
    assert len(RUN) + len(table_commands()) > 12 and len(COMMANDS) > 50
    for words in COMMANDS.keys() - RUN:
        if words in EXPERIMENTS:
            shutil.copy(ROOT / "params.yaml", project)
            apply_settings(project, words)
        elif words[:1] == ("dvc",):
            assert parse_args(list(words[1:])).func
        elif words[:1] == ("understudy",):
            found, rest = own[words[1]], list(words[2:])
            found = found.commands[rest.pop(0)] if hasattr(found, "commands") else found
            context = found.make_context(words[1], rest)
            assert context.params or words[1:] == ("methods",)
        elif words[:2] == ("python", "-m"):
            module = ROOT / words[2].replace(".", "/")
            assert module.with_suffix(".py").exists() or (module / "__main__.py").exists()


@pytest.mark.parametrize(
    ("page", "last"), [("how-to/extending", "rewards"), ("explanation/planning", "plan")]
)
def test_python_examples_run(page, last, tmp_path, monkeypatch):
    blocks = python_blocks(f"docs/{page}.md")
    (tmp_path / "slider.py").write_text(blocks[0])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    exec(blocks[-1], names := {})
    assert last in names


def test_the_apis_example_runs(tmp_path, monkeypatch):
    write_data(tmp_path, None)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "understudy", pipeline)
    quick = {key: x for key, x in TINY.items() if key != "task"}
    monkeypatch.setitem(vars(pipeline), "train", partial(pipeline.train, **quick))
    exec(python_blocks("docs/reference/python.md")[0], {})
    assert (tmp_path / "policy.onnx").exists()


def test_the_tables_commands_are_short_and_none_discards_edits():
    assert max(map(len, table_commands())) <= 80
    for page in PAGES:
        assert not re.search("git (restore|checkout|reset|stash|clean)", page.read_text("utf-8"))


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
