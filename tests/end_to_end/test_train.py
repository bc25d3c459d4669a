"""`understudy train` under the real DVC: each kind of pipeline, and a new one."""

import itertools
import json
import re
import shutil
import sys

import pytest
import torch
from safetensors.torch import load_file

import pipeline
from pipeline.api.policy import load_policy
from pipeline.envs.tasks import TASKS
from pipeline.methods.registry import find_method
from pipeline.runtime.sweeps.plan import plan, shared_rounds
from tests.actor_pools import train_on_local_actors
from tests.dvc_here import dvc, keep_train_in_this_process
from tests.manual import PAGES, commands, shrink, write_data
from tests.projects import (
    ROOT,
    SIZES,
    TINY,
    add_code,
    command,
    commit,
    digests,
    lighten,
    make_project,
    query,
    runs,
    set_params,
    understudy,
)

EDITED = "*params.yaml", "stages/*/params.yaml", "stages/*.py"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With edits that are not committed. Its stages run in this process, so it needs no library."""
    project = make_project(tmp_path_factory.mktemp("train") / "my project")
    for name in TASKS.keys() - {"pendulum"}:
        shutil.rmtree(project / "data/teachers" / name)
    commit(project)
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
    [
        "mopo --logs logs/",
        "gail --task Pendulum-v1 --expert shown.csv",
        "impala --task CartPole-v1",
        "polo scene=maze",
    ],
    ids=lambda x: x.split()[0],
)
def test_each_method_runs_changes_no_params_and_trains_what_python_does(
    project, line, monkeypatch, capsys
):
    name, *words = line.split()
    keep_only(project, family := find_method(name)[0].name)
    keep_train_in_this_process(monkeypatch)
    monkeypatch.setattr("pipeline.runtime.ray.stage.train_on_ray", train_on_local_actors)
    before, rows = [digests(project, x) for x in EDITED], runs(project, "understudy")
    understudy(project, "train", name, *words)
    assert [digests(project, x) for x in EDITED] == before
    assert [status for _, status in runs(project, "understudy")[len(rows) :]] == ["FINISHED"]
    output = capsys.readouterr().out
    places = dict(re.findall(r"  (\w+) +(.*)", output[output.rindex("  Run  ") :]))
    metrics = json.loads((project / places["Report"]).read_text())
    assert ("imagined" in metrics or not metrics["return"]) == ("--logs" in words)
    if name == "polo":
        assert "Policy" not in places
        return

    options = {k[2:]: x for k, x in itertools.pairwise(words) if k.startswith("--")}
    sizes = SIZES[family] | {"system.horizon": 50, "threads": 1}
    if name == "mopo":
        sizes |= {key: x for key, x in TINY.items() if key.startswith("baselines.")}
    sizes |= {"delivery.episodes": 2} if name == "impala" else {}
    monkeypatch.chdir(project)
    pipeline.train(name, **options, **sizes).policy.save("python.safetensors")
    found, expected = load_file("python.safetensors"), load_file(places["Policy"])
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_training_from_a_goal_costs_the_user_no_file(project, monkeypatch, capsys):
    lighten(project)
    mine = ["data/collected/march/a.csv", "reports/plots/mine.png", "stages/notes.txt"]
    for file in mine:
        (project / file).parent.mkdir(parents=True, exist_ok=True)
        (project / file).write_text((project / "logs.csv").read_text().replace("obs_0", "obs [n]"))
    (stale := project / "data/models/checkpoints/iteration_999999.safetensors").parent.mkdir(
        parents=True, exist_ok=True
    )
    stale.touch()
    (project / "stages/new.py").touch()
    index, params = command(project, "git", "ls-files", "--stage"), digests(project, "params.yaml")
    words = ["train", "--logs", mine[0], "--track", "obs_1=0", "-n", "march"]
    words += ["--observations", "obs [n],obs_1", 'system.angles={"obs [n]": 4096}']

    # As if it was killed once DVC had started. test_foreground.py shows that DVC then ends too.
    monkeypatch.setattr("pipeline.runtime.sweeps.single.run_in_foreground", lambda *_: 137)
    with pytest.raises(SystemExit, match="137"):
        understudy(project, *words)
    (project / ".resume/copies/left by the kill").mkdir()
    with pytest.raises(SystemExit, match="has not finished"):
        understudy(project, "export")

    keep_train_in_this_process(monkeypatch)
    understudy(project, *words)
    assert "Run     march" in capsys.readouterr().out
    assert all((project / x).exists() for x in mine) and not stale.exists()
    assert not any(project.glob(".resume/copies/*")) and not any(project.glob(".dvc/tmp/exps/*"))
    assert command(project, "git", "ls-files", "--stage") == index
    assert digests(project, "params.yaml") == params
    (commit,) = command(
        project, "git", "for-each-ref", "--format=%(objectname)", "refs/exps/**/march"
    ).split()
    committed = command(project, "git", "ls-tree", "-r", "--name-only", commit).split()
    assert "stages/new.py" in committed and not set(mine) & set(committed)
    assert ("{'obs [n]': 4096.0}",) in query(
        project, "SELECT value FROM params WHERE key = 'system.angles'"
    )

    # DVC's own experiment checks the output folders out before any stage of ours can object.
    refusal = dvc(project, "exp", "run", "-S", f"data.offline={mine[0]}", status=255)[1]
    assert "no stage wrote this" in refusal and all((project / x).exists() for x in mine)
    set_params(project, {"data.offline": None})
    alone = sys.executable, "-m", "pipeline.cli.launch", "dvc", "repro", "--single-item", "plot"
    assert "no stage wrote this" in command(project, *alone, check=False)


def test_the_manuals_new_method_learns_in_real_processes_from_files_that_git_lacks(tmp_path):
    lighten(project := add_code(make_project(tmp_path / "my project")))
    commit(project)
    (page,) = (x for x in PAGES if "understudy train reach" in x.read_text("utf-8"))
    text = page.read_text("utf-8")
    files = dict(re.findall(r"^`(\S+/reach/\S+)`.*?```\w+\n(.*?)```", text, re.S | re.M))
    blocks = re.findall(r"```python\n(.*?)```", text, re.S)
    files["slider.py"] = next(x for x in blocks if "class Slider" in x)
    for name, content in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(content)
    (words,) = (x for x in commands(page) if x[:3] == ("understudy", "train", "reach"))
    output = command(project, sys.executable, "-m", "pipeline.cli", *words[1:])
    assert "REACH-PPO on slider:Slider" in output and output.count("  Report  ") == 1
    assert not re.search("Traceback|No file hash info|dvc exp apply|git add|Ran experiment", output)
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
