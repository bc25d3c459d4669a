"""The manual is true: its commands are accepted, its examples run, and its links lead somewhere."""

import itertools
import re
import shlex
import shutil
import sys
from contextlib import chdir
from functools import partial

import pytest
import typer.main
from dvc.cli import parse_args
from dvc.utils.cli_parse import to_path_overrides
from dvc.utils.hydra import apply_overrides

import pipeline
from pipeline.cli.__main__ import app
from tests import reference
from tests.manual import (
    PAGES,
    commands,
    write_data,
)
from tests.projects import (
    ROOT,
    TINY,
    make_project,
    understudy,
)

COMMANDS = {words for page in PAGES for words in commands(page)}
COMMANDS |= {
    tuple(shlex.split(line))
    for page in PAGES
    for line in re.findall(r"\| `(understudy train [^`]*)` \|", page.read_text("utf-8"))
}
# test_train.py builds and runs the method `reach`. Meta-World needs an environment of its own.
TRAINING = sorted(
    words
    for words in COMMANDS
    if words[:2] == ("understudy", "train") and not re.search("reach", " ".join(words))
)


def apply_settings(project, words):
    """As DVC does, which refuses a key that the file lacks."""
    with chdir(project):
        arguments = parse_args(list(words[1:]))
        for file, overrides in to_path_overrides(arguments.set_param).items():
            apply_overrides(file, overrides)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    write_data(project := make_project(tmp_path_factory.mktemp("docs")), None)
    shutil.copy(ROOT / "params.yaml", project)
    return project


def example_with(text):
    """The Python block in the manual that holds this text, wherever it is."""
    pages = (page.read_text("utf-8") for page in PAGES)
    blocks = (x for page in pages for x in re.findall(r"```python\n(.*?)```", page, re.S))
    return next(x for x in blocks if text in x)


@pytest.mark.parametrize("words", TRAINING, ids=lambda x: " ".join(x[2:7]))
def test_a_documented_run_has_a_method_options_and_values_that_are_accepted(
    words, project, monkeypatch
):
    """Up to where DVC would start. test_train.py and the methods' own tests go on from there."""
    planned = []
    monkeypatch.setattr("pipeline.cli.train.run_single", lambda x, *_: planned.append(x) or 42)
    given = [
        shutil.copy(project / "logs.csv", f"{project}/{place}.csv")
        if before in ("--logs", "--expert")
        else word
        for place, (before, word) in enumerate(itertools.pairwise(words))
    ]
    with pytest.raises(SystemExit, match=r"^42$"):
        understudy(project, *given)
    assert planned[0].target.startswith(("report", "stages/"))


def test_every_other_command_has_flags_and_keys_that_exist(tmp_path):
    project, own = make_project(tmp_path), typer.main.get_command(app).commands
    assert len(TRAINING) > 10 and len(COMMANDS) > 30
    for words in COMMANDS - set(TRAINING):
        if words[:3] == ("dvc", "exp", "run"):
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
    ("text", "last"), [("class CloneTheBetterHalf", "rewards"), ("planner = MPPI(", "plan")]
)
def test_python_examples_run(text, last, tmp_path, monkeypatch):
    (tmp_path / "slider.py").write_text(example_with("class Slider"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    exec(example_with(text), names := {})
    assert last in names


def test_the_apis_example_runs(tmp_path, monkeypatch):
    write_data(tmp_path, None)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "understudy", pipeline)
    quick = {key: x for key, x in TINY.items() if key != "task"}
    monkeypatch.setitem(vars(pipeline), "train", partial(pipeline.train, **quick))
    exec(example_with('logs = pd.read_csv("logs.csv")'), {})
    assert (tmp_path / "policy.onnx").exists()


def test_no_command_discards_edits():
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
