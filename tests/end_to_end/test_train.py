"""`understudy train` under the real DVC: each kind of pipeline in the manual, and a new one."""

import itertools
import json
import re
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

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
    environment,
    lighten,
    make_project,
    query,
    runs,
    set_params,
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
    assert not re.search("No file hash info|dvc exp apply|git add|Ran experiment", output)
    assert output.count("  Report  ") == 1
    assert [status for _, status in runs(project, "understudy")[len(rows) :]] == ["FINISHED"]
    places = dict(re.findall(r"  (\w+) +(.*)", output[output.rindex("  Run  ") :]))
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
        found, expected = load_file("python.safetensors"), load_file(places["Policy"])
        torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_train_costs_the_user_no_file_and_ends_with_its_command(project):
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
    index = command(project, "git", "ls-files", "--stage")
    words = ["train", "--logs", mine[0], "--expert", mine[0], "-n", "march"]
    words += ["--observations", "obs [n],obs_1", 'system.angles={"obs [n]": 4096}']

    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        [*UNDERSTUDY, *words], cwd=project, env=environment(["pipeline.cli"]), **streams
    ) as killed:
        assert any("Running stage" in line for line in killed.stdout)
        killed.send_signal(signal.SIGKILL)
        killed.communicate(timeout=20)  # The pipe closes only when DVC has gone too.
    with pytest.raises(SystemExit, match="has not finished"):
        understudy(project, "export")

    assert "Run     march" in command(project, *UNDERSTUDY, *words)
    assert all((project / x).exists() for x in mine) and not stale.exists()
    assert not any(project.glob(".resume/copies/*")) and not any(project.glob(".dvc/tmp/exps/*"))
    assert command(project, "git", "ls-files", "--stage") == index
    (commit,) = command(
        project, "git", "for-each-ref", "--format=%(objectname)", "refs/exps/**/march"
    ).split()
    committed = command(project, "git", "ls-tree", "-r", "--name-only", commit).split()
    assert "stages/new.py" in committed and not set(mine) & set(committed)
    assert ("{'obs [n]': 4096.0}",) in query(
        project, "SELECT value FROM params WHERE key = 'system.angles'"
    )

    # DVC's own experiment checks the output folders out before any stage of ours can object.
    refusal = command(project, "dvc", "exp", "run", "-S", f"data.offline={mine[0]}", check=False)
    assert "no stage wrote this" in refusal and all((project / x).exists() for x in mine)
    set_params(project, {"data.offline": None})
    alone = sys.executable, "-m", "pipeline.cli.launch", "dvc", "repro", "--single-item", "plot"
    assert "no stage wrote this" in command(project, *alone, check=False)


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
