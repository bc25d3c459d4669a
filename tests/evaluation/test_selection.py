import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.seeds import make_generator
from pipeline.dynamics.config import EnsembleConfig, ImaginationConfig
from pipeline.dynamics.ensemble import Ensemble, HeldOutDynamics
from pipeline.dynamics.model_env import ModelEnv
from pipeline.evaluation.oracle import oracle_pick
from pipeline.evaluation.selection import has_plateaued, selection_score
from pipeline.methods.loops.checkpoints import Checkpoints
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.space import MatchingSpace
from tests import toy

OFFLINE = toy.random_walks(make_generator(0, "offline"))
EXPERT = toy.expert_pairs(make_generator(0, "expert"))


class Towards:
    def __init__(self, goal):
        self.goal = goal

    def act(self, observations):
        return 3 * (self.goal - observations), None


def score(goal, move=toy.move, disagreement=0.0):
    generator = make_generator(0, "trial")
    model = toy.ScriptedModel(move, move, disagreement=disagreement)
    config = ImaginationConfig(episodes=64, horizon=10**9, expert_starts=0.0)
    env = ModelEnv(model, 1.0, toy.LINE, OFFLINE, EXPERT, config, generator)
    space = MatchingSpace(EXPERT, toy.statistics_of(OFFLINE), RewardConfig(), generator)
    return selection_score(env, Towards(goal), space, 30, distrust=0.5)


def test_the_experts_controller_scores_best():
    assert score(1) == pytest.approx(1, abs=0.02)
    assert score(1) > score(0.7) > score(0)


def test_falls_and_time_past_the_threshold_cost():
    def falls_near_the_goal(positions, actions):
        return toy.move(positions, actions) + 9 * (positions > 0.9)

    assert score(1, falls_near_the_goal) < 0.4
    assert score(1, disagreement=0.9) == score(1)
    assert score(1, disagreement=1.0) == pytest.approx(0.75, abs=0.03)


def test_the_latest_checkpoint_near_the_best_is_selected(tmp_path):
    checkpoints, scores = Checkpoints(tmp_path, 1), [0.5, 0.9, 0.7, 0.893, 0.886]
    names = [checkpoints.names({"step": i, "selection_score": x}) for i, x in enumerate(scores)]
    assert ["selected" in x for x in names] == [True, True, False, True, False]


@pytest.mark.parametrize(
    ("scores", "patience", "expected"),
    [
        ([0.5, 0.98, 0.985, 0.97], 2, True),
        ([0.5, 0.98, 0.985, 0.97], 3, False),
        ([0.5, 0.98, 0.985, 0.97], None, False),
        ([0.96, 0.965, 0.98], 2, False),
        ([0.8, 0.8, 0.8, 0.8], 2, False),
        ([0.99, 0.6, 0.99], 2, False),
        ([0.99, 0.99], 2, False),
    ],
)
def test_only_a_level_score_near_the_experts_is_a_plateau(scores, patience, expected):
    assert has_plateaued(scores, patience) == expected


@pytest.mark.parametrize("count", [0, 1, 2])
def test_held_out_members_survive_saving_and_stay_out_of_predictions(count, generator, tmp_path):
    config = EnsembleConfig(members=4, hidden=[8])
    whole = Ensemble.for_data(toy.statistics_of(OFFLINE), config, generator)
    whole.hold_out(count).save(tmp_path / "model")
    model, rows = Ensemble.load(tmp_path / "model"), (EXPERT.observations, EXPERT.actions)
    everyone = whole.predict(*rows)[0]
    torch.testing.assert_close(model.predict(*rows)[0], everyone[: 4 - count])
    if count:
        judges = HeldOutDynamics(model)
        torch.testing.assert_close(judges.predict(*rows)[0][: judges.members], everyone[-count:])
    else:
        whole.save(tmp_path / "whole")
        assert (tmp_path / "model").read_bytes() == (tmp_path / "whole").read_bytes()


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_a_true_screen_finds_the_best_and_a_false_one_never_picks_below_the_measured(returns):
    iterations, real = range(len(returns)), returns.__getitem__
    assert real(oracle_pick(iterations, [0], real, real)) == max(returns)
    assert real(oracle_pick(iterations, [0], lambda i: -real(i), real)) >= returns[0]
