"""Real Ray nodes on loopback, a real MLflow server and a DVC remote."""

import ipaddress
import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

from benchmarks.rig import free_port, kill_tree, rig
from pipeline.runtime.tracking.store_location import sqlite_uri
from tests import fork_server
from tests.methods.test_impala import POLICY, impala_project, trained_here
from tests.projects import (
    IDENTITY,
    WEIGHTS,
    command,
    commit,
    digests,
    empty_store,
    environment,
    lighten,
    make_project,
    set_constant,
    set_params,
    understudy,
)

pytest.importorskip("ray")
IMPALA = "stages.run", "impala", "train", "vtrace"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    (store := tmp_path_factory.mktemp("server") / "mlflow.db").write_bytes(empty_store())
    with rig() as started:
        # Or a lost node is missed for 15 seconds. A slow node still has 10 to answer.
        started.environment["RAY_health_check_period_ms"] = "200"
        with pytest.MonkeyPatch.context() as patch:
            for name, value in fork_server.variables().items():
                patch.setenv(name, value)
            patch.setenv("MLFLOW_BACKEND_STORE_URI", sqlite_uri(store))
            started.serve_mlflow()
        (server,) = (x for x in psutil.Process().children() if "mlflow" in x.cmdline())
        try:
            started.add_node(), started.add_node()
            yield started
        finally:  # The rig knows nothing of forks.
            for process in fork_server.family(server):
                kill_tree(process)


def start(project, variables, *arguments, cold=()):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    variables = environment(cold) | IDENTITY | variables
    return psutil.Popen([sys.executable, "-m", *arguments], cwd=project, env=variables, **streams)


def finish(process, status=0):
    output = process.communicate(timeout=400)[0]
    assert process.returncode == status and "Traceback" not in output, output
    return output


def running(parent, text):
    found = []
    for process in fork_server.family(parent)[1:]:
        with suppress(psutil.Error):
            found += [process] if text in " ".join(process.cmdline()) else []
    return found


def wait_until(process, condition):
    while not (found := condition()):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.1)
    return found


def assert_private(parent):
    family = fork_server.family(parent)
    hosts = set()
    for process in family:
        with suppress(psutil.NoSuchProcess):
            ends = (end for x in process.net_connections() for end in (x.laddr, x.raddr) if end)
            hosts |= {end.ip.removeprefix("::ffff:") for end in ends}
    assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts)
    assert not running(parent, "dashboard.py")  # It would ask the clouds' metadata addresses.
    return family


def assert_gone(family):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 30
    while left := list(filter(is_alive, family)):
        assert time.monotonic() < deadline, [x.cmdline() for x in left]
        time.sleep(0.1)


def test_impala_outlives_an_actor_and_a_stop_and_nothing_outlives_impala(tmp_path):
    project = impala_project(tmp_path, steps=3200)
    expected = trained_here(project)
    (project / "slow").touch()
    set_constant(project, "pipeline.runtime.driver.stage", "CHECKPOINT_SECONDS", 0.5)
    train = start(project, {}, *IMPALA, cold=["stages.run"])
    wait_until(train, lambda: any(project.glob(".resume/stages/train-*/*.checkpoint")))
    family = assert_private(train)
    train.terminate()
    finish(train, status=130)
    assert_gone(family)

    train = start(project, {}, *IMPALA)
    wait_until(train, lambda: running(train, "_Host.unroll"))[0].kill()
    family = fork_server.family(train)
    (project / "slow").unlink()
    output = finish(train)
    assert "resuming from a checkpoint" in output and "has died" in output
    assert_gone(family)
    assert digests(project, POLICY) == expected


def test_impala_joins_a_cluster_that_has_none_of_its_code(cluster, tmp_path):
    project = impala_project(tmp_path, address=cluster.address)
    expected = trained_here(project)
    train = start(project, cluster.environment, *IMPALA)
    for node in cluster.nodes:
        wait_until(train, lambda node=node: running(node, "_Host"))
        assert_private(node)
    finish(train)
    assert digests(project, POLICY) == expected


def test_a_sweep_that_loses_a_node_ends_with_each_experiment_once(cluster, finished, tmp_path):
    project = make_project(tmp_path / "my project")
    lighten(project)
    # Nodes drop PYTHONPATH, so here the stages find the fork server by themselves.
    variables = fork_server.variables()
    client = Path(variables["PYTHONPATH"], "sitecustomize.py").read_text()
    package = project / "stages/__init__.py"
    package.write_text(
        f"import os; os.environ.update({variables})\n{client}\n{package.read_text()}"
    )
    commit(project)
    # None of this is committed.
    shutil.copy(finished / "data/collected/expert.h5", project / "data/shown.h5")
    command(project, "dvc", "add", "data/shown.h5")
    command(project, "git", "add", "data/shown.h5.dvc")
    command(project, "dvc", "remote", "add", "--local", "--default", "store", "../remote")
    set_params(project, {"data.expert": "data/shown.h5", "data.expert_samples": 100})
    script = project / "pipeline/methods/milo/evaluate.py"
    check = "    assert config.episodes != 5, 'five'\n    paths = {"
    script.write_text((original := script.read_text()).replace("    paths = {", check))

    arguments = "pipeline.cli", "sweep", "--ray", cluster.address
    sweep = start(project, cluster.environment, *arguments, "evaluate.episodes=2,5")
    # The shared stages come first, and looking for a file costs less than looking for a process.
    wait_until(sweep, (tmp_path / "remote/runs").exists)
    wait_until(sweep, lambda: running(cluster.nodes[1], "stages.evaluate"))
    kill_tree(cluster.nodes[1])
    output = finish(sweep, status=1)
    assert re.search(r"1 of 2 experiments failed:\n  episodes-5-\w+: AssertionError: five", output)

    names = sorted(command(project, "dvc", "exp", "list", "--name-only").split())
    assert [name[:-9] for name in names] == ["episodes-2"]
    client = MlflowClient(cluster.environment["MLFLOW_TRACKING_URI"])
    rows, stages = (
        client.search_runs([client.get_experiment_by_name(x).experiment_id])
        for x in ("understudy", "understudy-stages")
    )
    assert sorted(x.info.run_name for x in rows) == names
    ran = [x.info.run_name for x in stages]
    assert ran.count("ensemble") == ran.count("optimize") == 1
    assert "RUNNING" not in {x.info.status for x in stages}

    again = start(project, cluster.environment, *arguments, "evaluate.episodes=2")
    assert "1 done already, 0 to run" in finish(again)
    script.write_text(original)
    shutil.rmtree(tmp_path / "remote")
    command(project, "dvc", "exp", "apply", names[0])
    assert digests(project, WEIGHTS) == digests(finished, WEIGHTS)
    here, there = (
        json.loads((x / "reports/metrics.json").read_text()) for x in (finished, project)
    )
    assert here == there


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ray", "head"], "expected a Ray head's HOST:PORT"),
        (["--ray", f"127.0.0.1:{free_port()}"], "no Ray head answers"),
        (["--cpus", "2"], "give --ray too"),
    ],
    ids=["no port", "no head", "no cluster"],
)
def test_a_sweep_that_cannot_reach_a_cluster_says_so(tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        understudy(make_project(tmp_path), "sweep", "--seeds", "0", *arguments)
