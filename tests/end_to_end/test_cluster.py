"""Real Ray nodes on loopback, and a DVC remote."""

import ipaddress
import json
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from benchmarks.rig import kill_tree, rig
from pipeline.runtime.tracking.outbox import deliver_after_sweep
from pipeline.runtime.tracking.stage_log import StageLog
from tests import stub_project as stub
from tests.dvc_here import dvc
from tests.methods.test_impala import POLICY, impala_project, trained_here
from tests.projects import (
    IDENTITY,
    ROOT,
    add_code,
    digests,
    environment,
    make_project,
    query,
    runs,
    set_constant,
    understudy,
)

pytest.importorskip("ray")
IMPALA = "stages.run", "impala", "train", "vtrace"
# The second node hangs in its experiment, and the first waits for that, so that each gets one.
HANG_ON_THE_SECOND_NODE = """
if Path(os.environ["TMPDIR"]).name == "1":
    (NOTES / "hanging").touch()
    time.sleep(600)
while not (NOTES / "hanging").exists():
    time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def cluster():
    with rig() as started:
        # Or a lost node is missed for 15 seconds. A slow node still has 10 to answer.
        started.environment["RAY_health_check_period_ms"] = "200"
        started.add_node(), started.add_node()
        yield started


@contextmanager
def start(project, variables, *arguments):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    words = sys.executable, "-m", *arguments
    variables = environment() | IDENTITY | {"PYTHONPATH": ""} | variables
    with psutil.Popen(words, cwd=project, env=variables, **streams) as process:
        try:
            yield process
        finally:
            kill_tree(process)


def finish(process, status=0):
    output = process.communicate(timeout=400)[0]
    assert process.returncode == status and "Traceback" not in output, output
    return output


def running(parent, text):
    found = []
    for process in parent.children(recursive=True):
        with suppress(psutil.Error):
            found += [process] if text in " ".join(process.cmdline()) else []
    return found


def actors_on(cluster):
    return [len(running(node, "ray::_Host")) for node in cluster.nodes]


def wait_until(process, condition):
    while not (found := condition()):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.25)
    return found


def assert_private(parent):
    family = [parent, *parent.children(recursive=True)]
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


def test_impala_outlives_a_stop_and_an_actor_and_goes_on_in_a_cluster_that_lacks_its_code(
    cluster, tmp_path
):
    project = add_code(impala_project(tmp_path, steps=1600))
    expected = trained_here(project)
    (slow := project / "slow").touch()
    set_constant(project, "pipeline.runtime.driver.stage", "CHECKPOINT_SECONDS", 0.5)
    with start(project, {}, *IMPALA) as train:  # It starts a Ray of its own.
        wait_until(train, lambda: any(project.glob(".resume/stages/train-*/*.checkpoint")))
        family = assert_private(train)
        train.terminate()
        finish(train, status=130)
        assert_gone(family)

    with start(project, cluster.environment | {"RAY_ADDRESS": cluster.address}, *IMPALA) as train:
        wait_until(train, lambda: sum(actors_on(cluster)) == 2)
        placed = actors_on(cluster)
        for node in cluster.nodes:
            assert_private(node)
        # Only the slow level's actor stays in an unroll for long enough to be seen there.
        busy = wait_until(
            train, lambda: [x for node in cluster.nodes for x in running(node, "_Host.unroll")]
        )
        busy[0].kill()
        slow.unlink()
        output = finish(train)
    assert "resuming from a checkpoint" in output and "has died" in output
    # Ray now and then loses a worker by itself, and its replacement may go to either node.
    assert placed == [1, 1] or output.count("has died") > 1
    assert digests(project, POLICY) == expected


def test_a_sweep_that_loses_a_node_ends_with_each_experiment_once(cluster, tmp_path):
    project = stub.stub_project(tmp_path, HANG_ON_THE_SECOND_NODE)
    dvc(project, "remote", "add", "--local", "--default", "store", "../remote")
    words = "tests.stub_project", "sweep", "--ray", cluster.address, "evaluate.episodes=2,5"
    with start(project, cluster.environment | {"PYTHONPATH": str(ROOT)}, *words) as sweep:
        wait_until(sweep, (tmp_path / "hanging").exists)
        kill_tree(cluster.nodes[1])
        output = finish(sweep, status=1)
    assert re.search(r"1 of 2 experiments failed:\n  episodes-5-\w+: AssertionError: five", output)
    assert stub.stages_that_ran(project) == ["ensemble", *3 * ["evaluate"], "report"]
    (name,) = dvc(project, "exp", "list", "--name-only")[1].split()
    assert name.startswith("episodes-2-") and runs(project, "understudy") == [(name, "FINISHED")]
    assert ("score", 20) in query(project, "SELECT key, value FROM metrics")

    shutil.rmtree(tmp_path / "remote")
    dvc(project, "exp", "apply", name)
    assert (project / "data/model.txt").read_text() == "LOGS"
    assert json.loads((project / "metrics.json").read_text()) == {"score": 20}


def test_after_a_sweep_the_stage_runs_that_its_dead_nodes_left_open_are_closed(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(project := make_project(tmp_path))
    monkeypatch.setattr("pipeline.runtime.tracking.stage_log.LIVE_AFTER_SECONDS", 0)
    for experiment in ("ours", "a colleague's"):
        monkeypatch.setenv("DVC_EXP_NAME", experiment)
        StageLog("evaluate", {}, tmp_path / experiment)
        (tmp_path / ".resume/project_id").unlink()  # Each node has an id of its own.
    deliver_after_sweep(["ours"])
    assert [status for _, status in runs(project, "understudy-stages")] == ["KILLED", "RUNNING"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ray", "head"], "expected a Ray head's HOST:PORT"),
        (["--ray", "127.0.0.1:{port}"], "no Ray head answers"),
        (["--cpus", "2"], "give --ray too"),
    ],
    ids=["no port", "no head", "no cluster"],
)
def test_a_sweep_that_cannot_reach_a_cluster_says_so(tmp_path, arguments, message):
    with socket.socket() as deaf, pytest.raises(SystemExit, match=message):
        deaf.bind(("127.0.0.1", 0))
        words = [x.format(port=deaf.getsockname()[1]) for x in arguments]
        understudy(make_project(tmp_path), "sweep", "--seeds", "0", *words)
