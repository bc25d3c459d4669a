"""`understudy train` under the real DVC: each kind of pipeline in the manual, and a new one."""

import itertools
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import pipeline
from pipeline.api.policy import load_policy
from pipeline.methods.registry import find_method
from pipeline.runtime.sweeps.plan import plan, shared_rounds
from tests.manual import (
    commands,
    laid_out_like_another,
    python_blocks,
    shrink,
    table_commands,
    without_a_person,
    write_data,
)
from tests.projects import (
    ROOT,
    SIZES,
    TINY,
    command,
    commit,
    digests,
    lighten,
    make_project,
    runs,
    understudy,
)

UNDERSTUDY = (sys.executable, "-m", "pipeline.cli")
EDITED = "*params.yaml", "stages/*/params.yaml", "stages/*.py"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With edits that are not committed."""
    commit(project := make_project(tmp_path_factory.mktemp("train") / "my project"))
    shrink(project)
    write_data(project, None)
    with (project / "stages/report.py").open("a") as file:
        file.write("# mine\n")
    return project


def keep_only(project, name):
    """DVC parses every pipeline again after each stage. test_online_pipeline.py keeps them all."""
    lighten(project)
    if (file := ROOT / "stages" / name / "dvc.yaml").exists():
        shutil.copy(file, project / "stages" / name)


@pytest.mark.parametrize(
    "line",
    [x for x in table_commands() if not laid_out_like_another(x)],
    ids=lambda x: " ".join(x.split()[2:6]),
)
def test_each_method_runs_changes_no_params_and_trains_what_python_does(project, line, monkeypatch):
    words = without_a_person(line.split()[1:])
    name = "milo" if words[1].startswith("-") else words[1]
    keep_only(project, find_method(name)[0].name)
    before, rows = [digests(project, x) for x in EDITED], runs(project, "understudy")
    output = command(project, *UNDERSTUDY, *words)
    assert [digests(project, x) for x in EDITED] == before and "Traceback" not in output
    assert "No file hash info" not in output
    assert [status for _, status in runs(project, "understudy")[len(rows) :]] == ["FINISHED"]
    places = dict(re.findall(r"  (\w+) +(.*)", output.rpartition("in this folder:")[2]))
    metrics = json.loads((project / places["Report"]).read_text())
    assert ("imagined" in metrics or not metrics["return"]) == ("--logs" in words)
    if "polo" in words:
        assert "Policy" not in places
        return

    options = {k[2:]: x for k, x in itertools.pairwise(words) if k.startswith("--")}
    own = SIZES.get(find_method(name)[0].name) or TINY
    settings = {key: x for key, x in own.items() if key != "task"} | {"threads": 1}
    monkeypatch.chdir(project)
    if name == "impala":  # Ray's threads would stay in this process, which other tests fork.
        assert load_policy(places["Policy"]).act([0, 0, 0, 0]) in (0, 1)
    else:
        pipeline.train(name, **options, **settings).policy.save("python.safetensors")
        assert Path("python.safetensors").read_bytes() == Path(places["Policy"]).read_bytes()


def test_the_manuals_new_method_is_built_in_six_files_and_learns(project):
    lighten(project)
    text = (ROOT / "docs/how-to/extending.md").read_text("utf-8")
    files = dict(re.findall(r"^`(\S+/reach/\S+)`.*?```\w+\n(.*?)```", text, re.S | re.M))
    assert len(files) == 6
    for name, content in (
        files | {"slider.py": python_blocks("docs/how-to/extending.md")[0]}
    ).items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(content)
    (words,) = commands(ROOT / "docs/how-to/extending.md")
    assert "REACH-PPO on slider:Slider" in command(project, *UNDERSTUDY, *words[1:])
    policy = load_policy(project / "data/reach/ppo/policy.safetensors")
    # The simulator's own reward would lead to 0.
    assert policy.act([-0.2]).item() < 0 < policy.act([-0.9]).item()
    assert (project / "stages/reach/params.yaml").read_text() == files["stages/reach/params.yaml"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train sca", "sca: unknown method; did you mean sac"),
        ("train sac stesp=5", "stesp: unknown key of online; did you mean steps"),
        ("train gail discriminator.rewrad=logit", "did you mean discriminator.reward"),
        ("train penalty_weight=0.2", "did you mean reward.penalty_weight"),
        ("train sac ensemble.steps=5", "ensemble.steps: online does not read it"),
        ("train sac --logs logs", "data.offline: online does not read it"),
        ("train seed=1,2", "seed: give one value"),
        ("train --task hopper task=ant", "task is given twice"),
        ("train --logs absent.csv --expert shown.csv", "absent.csv: No such file"),
        ("train --logs logs/first.csv logs/second.csv", "logs/second.csv: .*--logs once for each"),
        ("sweep --method gial steps=1,2", "did you mean gail"),
        ("sweep --method gail stesp=1,2", "did you mean steps"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(project, words, message):
    with pytest.raises(SystemExit, match=f"^Error: .*{message}"):
        understudy(project, *words.split())


def test_a_sweep_of_another_method_shares_stages_across_pipelines(project, monkeypatch):
    keep_only(project, "mopo")
    monkeypatch.chdir(project)
    planned = plan({"updates": [4, 5], "seed": [3]}, method="mopo")
    (((_, shared),),) = shared_rounds(planned)
    assert shared == ["collect", "prepare", "baselines", "stages/mopo/dvc.yaml:ensemble@sac"]
    assert planned[1].arguments()[-1] == "stages/mopo/dvc.yaml:report@sac"
    assert "stages/mopo/params.yaml:++updates=5" in planned[1].arguments()
    assert "params.yaml:++seed=3" in planned[1].arguments()
