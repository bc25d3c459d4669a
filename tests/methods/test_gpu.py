"""The methods on a GPU, if there is one. IMPALA and the lifelong planners are not covered."""

import pytest
import torch

import pipeline as understudy
from pipeline.methods.registry import find_method
from tests.marks import needs_gpu
from tests.projects import SIZES, TINY

pytestmark = needs_gpu

ON_GPU = {"device": "cuda", "threads": 1}
PIXELS = {"task": "MiniGrid-Empty-5x5-v0", "grades.steps": 0}
DISCRETE = {"task": "CartPole-v1"}
PROBABILISTIC = {"ensemble.kind": "probabilistic", "ensemble.probabilistic.steps": 30}
CASES = [
    ("milo", {}),
    ("milo", {"task": "hopper"}),
    ("milo", PROBABILISTIC | {"optimize.learner": "ppo"}),
    *((name, task) for name in ("vpg", "a2c", "ppo", "npg", "acktr") for task in ({}, DISCRETE)),
    ("ppo", {"policy.memory": 4}),
    ("ppo", {"policy.gsde_steps": 4}),
    ("ppo", PIXELS | {"reconstruction": {"current": 0.1, "next": 0.1}}),
    *((name, {}) for name in ("sac", "gail", "bco", "abco", "iupe", "prefppo")),
    *((name, {}) for name in ("mbpo", "mopo", "seabo", "oprl")),
    ("mopo", {"plans": True}),
    ("oprl", {"task": "hopper"}),
]


def train(name, **changes):
    method = find_method(name)[0]
    upstream = {k: x for k, x in TINY.items() if k.startswith(("collect.", "baselines."))}
    sizes = TINY if name == "milo" else SIZES[method.name] | (upstream if method.upstream else {})
    return understudy.train(name, **sizes | {"task": "pendulum"} | ON_GPU | changes)


@pytest.mark.parametrize(("name", "changes"), CASES)
def test_it_learns_on_the_gpu_and_gives_a_policy_for_the_cpu(name, changes):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    result = train(name, **changes)
    assert torch.cuda.max_memory_allocated() > before
    assert result.policy and result.metrics["return"]


def test_a_round_of_trials_learns_on_the_gpu():
    assert train("milo").refine(episodes=1).metrics["refined"]["real_episodes"] == 1
