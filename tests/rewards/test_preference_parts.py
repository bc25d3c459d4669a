import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.preferences import Preferences, Queries
from pipeline.core.seeds import make_generator
from pipeline.maths.kernels import farthest_first
from pipeline.methods.preferences.config import LABELLERS, PreferencesConfig
from pipeline.project.validation import read_yaml
from pipeline.rewards.config import RewardModelConfig, ScriptedConfig
from pipeline.rewards.novelty import NoveltyReward
from pipeline.rewards.query_schemes import choose_queries
from pipeline.rewards.reward_model import PreferenceReward, RewardModel
from pipeline.rewards.scripted_labeller import ScriptedLabeller
from pipeline.rewards.segments import Segments
from tests import toy

CPU = torch.device("cpu")


def queries_of(observations, present=None):
    """(N, 2, L) numbers. Pair n shows environments 2n and 2n + 1 from their first step."""
    observations = torch.as_tensor(observations, dtype=torch.float32)
    present = torch.ones_like(observations).bool() if present is None else torch.tensor(present)
    envs, rows = torch.arange(2 * len(observations)).view(-1, 2), observations[..., None]
    return Queries(rows, rows * 0, present.bool(), envs * 0, envs)


def labels_of(name, rewards, present=None):
    queries = queries_of(rewards, present)
    traits = read_yaml(LABELLERS)["traits"]
    config = ScriptedConfig(**traits.get(name, {}).get("scripted", {}))
    teacher = ScriptedLabeller(config, 10, 10, make_generator(0, ""))
    rows = queries.observations.flatten(0, 1).transpose(0, 1)
    rollout = toy.rollout_of(rows, rows, rewards=rows[..., 0])
    for time in range(len(rows)):
        teacher.watch(rollout[time])
    return teacher.label(queries)


def test_the_oracle_sums_what_is_present_and_favours_no_side():
    rewards = [[[3, 0], [1, 1]], [[0, 1], [1, 1]], [[1, 2], [2, 1]], [[1, 9], [1, 1]]]
    present = [[[1, 1], [1, 1]]] * 3 + [[[1, 0], [1, 1]]]
    assert labels_of("oracle", rewards, present).tolist() == [0, 1, 0.5, 1]


def test_the_myopic_teacher_weighs_a_segments_own_last_step_most():
    rewards = [[[10.5, 0], [0, 10]], [[10, 0], [0, 9.5]]]
    present = [[[1, 1], [1, 1]], [[1, 0], [1, 1]]]
    assert labels_of("myopic", rewards, present).tolist() == [1, 0]
    assert labels_of("oracle", rewards, present).tolist() == [0, 0]


@pytest.mark.parametrize(("name", "share"), [("noisy", 1 / (1 + math.exp(-1))), ("mistake", 0.9)])
def test_fallible_teachers_are_right_as_often_as_stated(name, share):
    assert labels_of(name, [[[2], [3]]] * 4000).mean().item() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("offset", [0, -500])
def test_skips_and_ties_survive_negative_returns(offset):
    """The mean is 50 above the lowest, so both margins are 5."""
    returns = torch.tensor([[0, 4.9], [0, 5.1], [99, 95], [96, 100]])[..., None] + offset
    assert labels_of("equal", returns).tolist() == [0.5, 1, 0.5, 0.5]
    assert labels_of("skip", returns).nan_to_num(-1).tolist() == [-1, 1, 0, 1]


@given(
    st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=6),
    st.integers(1, 5),
    st.integers(5, 40),
)
def test_segments_are_exactly_the_allowed_windows_of_uneven_episodes(episodes, length, kept):
    segments, allowed, now = Segments(length, kept), set(), 0
    oldest = sum(steps for steps, _ in episodes) - kept
    for steps, falls in episodes:
        for step in range(steps):
            is_last, place = torch.tensor([[step == steps - 1]]), torch.tensor([[[now + 1.0]]])
            ends = {"terminated": is_last & falls, "truncated": is_last & (not falls)}
            count = torch.tensor([[step + 1]])
            segments.watch(toy.rollout_of(place, -place, **ends, episode_steps=count)[0])
            size = min(length, steps - step)
            if now >= oldest and (size == length or falls or step == 0):
                allowed.add((*range(now + 1, now + 1 + size), *[0] * (length - size)))
            now += 1
    if (drawn := segments.draw(500, make_generator(0, ""))) is None:
        assert not allowed
        return
    assert set(map(tuple, drawn.observations.flatten(0, 1)[..., 0].tolist())) == allowed
    assert torch.equal(drawn.observations[..., 0], (drawn.times + 1.0) * drawn.present)
    assert torch.equal(drawn.actions, -drawn.observations)


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("uniform", 0),
        ("disagreement", 1),
        ("entropy", 2),
        ("coverage", 5),
        ("disagreement_coverage", 3),
        ("entropy_coverage", 4),
    ],
)
def test_each_scheme_picks_its_own_pair(scheme, expected):
    chances = torch.tensor([[0.9, 0.0, 0.5, 0.05, 0.6, 1.0], [1.0, 1.0, 0.5, 0.95, 0.6, 1.0]])
    chances[:, 0] = torch.tensor([0.7, 0.9])
    pool, asked = (
        queries_of(torch.arange(6).view(6, 1, 1).expand(6, 2, 1)),
        queries_of([[[0], [0]]]),
    )
    chosen = choose_queries(scheme, pool, 1, lambda _: chances, asked)
    assert chosen.observations.unique().tolist() == [expected]


def test_coverage_counts_what_it_has_just_chosen_and_never_repeats():
    points = torch.tensor([[10.0], [9], [4], [0], [0]])
    assert farthest_first(points, torch.zeros(1, 1), 5).tolist() == [0, 2, 1, 3, 4]


def test_novelty_is_the_distance_to_another_state_over_their_running_std():
    reward, states = NoveltyReward(2, CPU), torch.tensor([[[0.0], [1], [3], [7]]])
    first, _ = reward.relabel(toy.rollout_of(states, states))
    distances = torch.tensor([3.0, 2, 3, 6, 17])
    torch.testing.assert_close(first[0], distances[:4] / distances[:4].std(correction=0))
    later, _ = reward.relabel(toy.rollout_of(far := torch.tensor([[[20.0]]]), far))
    assert later.item() == pytest.approx(17 / distances.std(correction=0))
    assert NoveltyReward(5, CPU).relabel(toy.rollout_of(far, far))[0].item() == 0


def fitted(preferences, generator, **changes):
    config = RewardModelConfig(learning_rate=0.01, **changes)
    reward = PreferenceReward(RewardModel(2, [16], 3, "tanh", generator), config, generator)
    return reward.model, reward.fit(preferences)


def test_a_fitted_reward_ranks_new_pairs_and_reloads(generator, tmp_path):
    queries = queries_of(100 + torch.randn(300, 2, 4, generator=generator))
    labels = (queries.observations.sum((2, 3)).diff()[:, 0] > 0).float()
    given = Preferences(**queries.columns(), labels=labels.clone())[:200]
    given.labels[::4] = math.nan
    model, metrics = fitted(given, generator)
    model.save(path := tmp_path / "model.safetensors")
    chances = RewardModel.load(path).chances(queries[200:])
    assert metrics["label_accuracy"] > 0.9
    assert ((chances > 0.5) == labels[200:]).float().mean() > 0.9
    assert fitted(given[::4], generator)[1] == {}


@pytest.mark.parametrize(("label", "smoothing", "chance"), [(0.5, 0.0, 0.5), (1.0, 0.4, 0.8)])
def test_equal_and_smoothed_labels_are_soft_targets(generator, label, smoothing, chance):
    queries = queries_of([[[0, 0], [1, 1]]])
    given = Preferences(**queries.columns(), labels=torch.tensor([label]))
    model, _ = fitted(given, generator, label_smoothing=smoothing, enough_accuracy=1.0)
    assert model.chances(queries).mean().item() == pytest.approx(chance, abs=0.02)


@given(st.integers(1, 2000), st.integers(1, 300), st.integers(2, 60), st.integers(0, 58))
def test_the_schedule_spends_the_exact_budget_after_pretraining(budget, per_round, rollouts, first):
    first = min(max(first, 1), rollouts - 1)
    config = PreferencesConfig(
        steps=10 * rollouts, envs=2, rollout_steps=5, pretraining={"steps": 10 * first},
        queries={"budget": budget, "per_round": per_round},
    )  # fmt: skip
    due = [config.queries_due(done) for done in range(rollouts)]
    assert due == sorted(due) and due[first - 1] == 0 < due[first] and due[-1] == budget
