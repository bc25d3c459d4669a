"""How many threads run, and whether they spin."""

import builtins
import io
import os
import queue
import shutil
import sys
import threading

import psutil
import pytest
import torch

from pipeline import train
from pipeline.core import spinning
from pipeline.core.threads import set_threads, using_threads
from pipeline.runtime.driver.stage import thread_count
from tests import projects

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@linux_only
@pytest.mark.parametrize(
    ("given", "variable", "quota", "expected"),
    [
        (None, "", "max", 8),
        (None, "", "300000", 3),
        (None, "2", "max", 2),
        (None, "12,2", "300000", 12),
        (None, "many", "300000", 3),
        (5, "2", "300000", 5),
    ],
)
def test_auto_follows_omp_num_threads_and_a_containers_quota(
    given, variable, quota, expected, monkeypatch
):
    limit, exists, real_open = "/sys/fs/cgroup/cpu.max", os.path.exists, open
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(os.path, "exists", lambda path: path == limit or exists(path))
    monkeypatch.setattr(
        builtins,
        "open",
        lambda path, *rest, **more: (
            io.StringIO(f"{quota} 100000") if path == limit else real_open(path, *rest, **more)
        ),
    )
    assert thread_count({"threads": given}) == expected


@linux_only
def test_openmp_has_more_threads_than_cores_only_while_the_cores_are_busy(monkeypatch):
    """GNU OpenMP then stops spinning, which benchmarks/threads.py measures."""
    samples, asked = queue.Queue(), queue.Queue()

    def free_cores(_):
        asked.put(threading.get_native_id())
        return samples.get()

    def after_sample(free):
        samples.put(free)
        return asked.get(timeout=30)

    def running():
        return {x.id for x in psutil.Process().threads()}

    monkeypatch.setattr(spinning, "_free_cores", free_cores)
    with using_threads(2):
        try:
            watcher, before = asked.get(timeout=30), running()
            assert after_sample(1.9) == watcher and running() <= before
            holder = after_sample(1.5)
            assert len(running() - before) > len(os.sched_getaffinity(0))
            assert after_sample(1.0) == holder != watcher
            assert after_sample(2.0) == watcher
            assert holder not in {x.native_id for x in threading.enumerate()}
        finally:
            monkeypatch.undo()
            samples.put(2.0)


@linux_only
def test_free_cores_are_the_idle_time_of_our_cores_and_our_own_time(monkeypatch):
    stat = "cpu  9 9 9 999 9\ncpu0 1 1 1 200 100\ncpu1 1 1 1 700 0\ncpu10 1 1 1 900 0\nintr 5\n"
    monkeypatch.setattr("pathlib.Path.read_text", lambda _: stat)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 10})
    monkeypatch.setattr("time.process_time", lambda: 0.5)
    assert spinning._seconds_left_by_others() == 1200 / os.sysconf("SC_CLK_TCK") + 0.5


def test_a_callers_process_is_left_as_it_was():
    before = set(threading.enumerate())
    with using_threads(1):
        set_threads(3)
        assert torch.get_num_threads() == 3
    assert torch.get_num_threads() == 1 and set(threading.enumerate()) <= before


class ThreadCounts(torch.overrides.TorchFunctionMode):
    """In a process that has two threads, it notes how many each call of torch could use."""

    def __enter__(self):
        torch.set_num_threads(2)
        self.seen = {}
        return super().__enter__()

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        self.seen[torch.get_num_threads()] = function
        return function(*arguments, **keywords or {})


def test_one_thread_holds_for_all_that_the_api_does(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with ThreadCounts() as counts:
        result = train(**projects.TINY | {"collect.offline_steps": 600, "optimize.iterations": 2})
        result.plan(tmp_path, episodes=1)
        result.refine(episodes=1, model_steps=2, iterations=1)
    assert [*counts.seen] == [1] and torch.get_num_threads() == 2, counts.seen


def test_one_thread_holds_for_trial_plan(finished, tmp_path):
    project = shutil.copytree(finished, tmp_path / "project")
    with ThreadCounts() as counts:
        projects.understudy(project, "trial", "plan", "--episodes", "1")
    assert [*counts.seen] == [1], counts.seen
