import json
import re
import threading
import time
from dataclasses import replace
from unittest.mock import Mock
from urllib.request import Request, urlopen
from xml.etree import ElementTree

import pandas as pd
import pytest
import torch

from pipeline import train
from pipeline.core.errors import UnderstudyError
from pipeline.core.seeds import make_generator
from pipeline.core.types import Transitions
from pipeline.methods.oprl.verdict import verdict_on
from pipeline.methods.preferences.feedback import Feedback
from pipeline.project.layout import params_of
from pipeline.project.validation import overlay
from pipeline.rewards.config import PessimismConfig, ScriptedConfig
from pipeline.rewards.pessimistic import PessimisticReward
from pipeline.rewards.reward_model import RewardModel
from pipeline.rewards.scripted_labeller import LoggedRewardLabeller
from pipeline.rewards.segments import LoggedSegments
from tests import toy
from tests.projects import SIZES, forbid_simulators, make_project, run_here, run_online, runs

NAME = "x <b> & 位置 [m/s]"
SMALL = {
    "threads": 1,
    "data": {"columns": {"observations": [NAME]}},
    "baselines": {name: {"steps": 5} for name in ("bc_expert", "bc_offline", "bc_both")},
    "queries": {"budget": 100, "segment_length": 5},
    "reward_model": {"hidden": [16], "learning_rate": 0.01, "steps": 40},
    "ensemble": {"hidden": [16], "steps": 60, "batch_size": 128, "mixed_precision": False},
    "warmstart": {"steps": 5, "hidden": [16]},
    "optimize": {
        "iterations": 25,
        "averaging": 0.5,
        "imagination": {"episodes": 64, "steps": 8},
        "npg": {"discount": 0.8, "critic": {"hidden": [16], "steps": 5, "batch_size": 128}},
    },
}
# With a cruder model or critic, or longer steps, the CPU's rounding decides the result.
THOROUGH = {
    "seed": 1,  # Seed 0's answers do not show that the point can go too far.
    "teacher": "oracle",
    "ensemble": {"steps": 300},
    "optimize": {
        "npg": {"kl_first": 0.02, "kl_last": 0.002, "critic": {"steps": 25, "learning_rate": 0.01}}
    },
}
BRIEF = {"ensemble": {"steps": 2}, "optimize": {"iterations": 1}, "queries": {"budget": 4}}


def logs(paid=None):
    """Random pushes. The labeller wants the point at 0.5."""
    steps = toy.random_walks(make_generator(0, "data"))
    table = {NAME: steps.observations[:, 0], "action": steps.actions[:, 0]}
    table |= {"reward": -paid * (steps.observations[:, 0] - 0.5).abs()} if paid else {}
    return pd.DataFrame({k: x.numpy() for k, x in (table | {"timeouts": steps.truncated}).items()})


@pytest.fixture(autouse=True)
def _no_plot_of_imagined_episodes(request, monkeypatch):
    """It takes as long as a brief run, so only the test of the stages draws it."""
    if request.function is not test_its_stages_end_with_a_row:
        monkeypatch.setattr("pipeline.methods.oprl.delivery._plot", lambda *_: None)


def trained(data, expert=None, **changes):
    return train("oprl", logs=data, expert=expert, **overlay(SMALL, changes))


def miss(result):
    """How far from 0.5 its episodes end."""
    generator = make_generator(1, "starts")
    result.policy.reset()
    steps = toy.walk(lambda x: torch.as_tensor(result.policy.act(x.numpy())), 20, generator)
    return float((steps.next_observations[steps.ended] - 0.5).abs().mean())


def test_it_does_what_the_labeller_prefers(monkeypatch):
    forbid_simulators(monkeypatch)
    result = trained(logs(paid=1), **THOROUGH)
    assert miss(result) < 0.2
    assert (result.verdict.level, result.verdict.delivered) == ("doubtful", "optimised")
    assert re.search(r"answers predicted, of 20 +(1[6-9]|20) ", repr(result))


def test_only_answers_reach_it():
    """Twice the reward gives the same answers, and an expert is never learned from."""
    brief = BRIEF | {"teacher": "oracle", "optimize": {"iterations": 2}}
    result = trained(logs(paid=1)[:600], **brief)
    other = trained(logs(paid=2)[:600], expert=logs()[:60].assign(action=0.5), **brief)
    assert other.curves["train"] == result.curves["train"] and miss(other) == miss(result)


def test_answers_at_random_give_an_untrusted_clone_however_well_they_are_fitted():
    fitted = {"reward_model": {"hidden": [64]}, "optimize": {"iterations": 1}}
    result = trained(logs(paid=1), teacher="oracle", scripted={"mistakes": 0.5}, **fitted)
    assert (result.verdict.level, result.verdict.delivered) == ("untrusted", "bc_preferred")
    assert "which a coin could do too" in " ".join(result.verdict.reasons)


def test_its_stages_end_with_a_row(tmp_path):
    files = {"data.offline": "logs.csv", "data.expert": "logs.csv"}
    project = make_project(tmp_path, {"task": None, "data.columns.observations": [NAME]} | files)
    logs(paid=1)[:600].to_csv(project / "logs.csv", index=False)
    (project / params_of("oprl")).write_text(json.dumps(SIZES["oprl"] | {"learners": ["npg"]}))
    run_here(project, "validate", "collect", "prepare", "baselines")
    run_online(project, "npg", family="oprl")
    ((name, status),) = runs(project, "understudy")
    assert "oprl" in name and status == "FINISHED"
    assert "The policy, imagined" in (project / "data/oprl/npg/imagined.svg").read_text("utf-8")


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    """A person always chooses the left clip. These are the pairs that they were shown."""
    monkeypatch.chdir(tmp_path)
    pictures = []

    def answer(link):
        while (now := json.load(urlopen(f"{link}state")))["left"]:
            if now["clip"]:
                pictures.append(urlopen(link + now["clip"]).read())
                urlopen(Request(f"{link}answers/{now['round']}/{now['place']}/left", method="POST"))
            time.sleep(0.005)
        urlopen(Request(f"{link}answers/{now['round']}/{now['place']}/hand_in", method="POST"))

    monkeypatch.setattr(
        "pipeline.runtime.labelling.page_labeller.say",
        lambda text: threading.Thread(target=answer, args=text.split()[-1:]).start(),
    )
    return pictures


def test_a_person_labels_plots_of_logs_without_rewards_and_is_asked_once(pictures):
    for _ in range(2):
        assert trained(logs()[:600], **BRIEF).metrics["labels"] == len(pictures) == 4
    assert NAME in "".join(ElementTree.fromstring(pictures[0]).itertext())


@pytest.mark.parametrize(
    "queries", [{"per_round": 40}, {"per_round": 3, "scheme": "disagreement_coverage"}]
)
def test_a_larger_budget_keeps_the_answers_of_a_part_filled_round(queries, pictures, monkeypatch):
    monkeypatch.setattr("pipeline.report.signal_plots.SignalPlots.draw", lambda _, x, __: str(x))
    monkeypatch.setattr(Feedback, "save", Mock(side_effect=UnderstudyError("all are answered")))
    for budget in (5, 10):
        with pytest.raises(UnderstudyError, match="all are answered"):
            trained(logs()[:600], **BRIEF | {"queries": queries | {"budget": budget}})
    # Only the first run's one test pair is of no use to the second.
    assert len(pictures) == len(set(pictures)) == 11


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"teacher": "noisy"}, "teacher: noisy answers from logged rewards, and the logs lack"),
        ({"page": {"signals": ["speed"]}}, "page.signals names speed, but the signals are .*位置"),
        ({"optimize": {"selection": {"rule": "last"}}}, "optimize.selection.rule: only MILO"),
        ({"ensemble": {"expert_share": 0.1}}, "ensemble.expert_share: should be 0"),
        ({"queries": {"segment_length": 10**6}}, "budget x segment_length should be at most"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(UnderstudyError, match=message):
        trained(logs()[:300], **changes)


def test_a_logged_clip_stays_in_its_episode_and_is_judged_by_its_own_rows(generator):
    rows = torch.arange(20.0)[:, None]
    steps = Transitions(
        rows, rows, rows + 1, rows[:, 0] == 7, (rows[:, 0] == 13) | (rows[:, 0] == 19)
    )
    queries = LoggedSegments(4, steps).draw(300, generator)
    assert set(queries.starts.flatten().tolist()) == {*range(11), 14, 15, 16}
    assert torch.equal(queries.observations[..., 0], queries.times * queries.present)
    assert queries.times[queries.present & (queries.starts[..., None] < 8)].max() == 7
    labels = LoggedRewardLabeller(ScriptedConfig(), rows[:, 0], generator).label(queries)
    assert torch.equal(2 * labels - 1, queries.observations.sum((2, 3)).diff()[:, 0].sign())


@pytest.mark.parametrize("ends_are_goals", [False, True])
def test_a_logged_step_pays_unless_ends_are_wanted_and_uncertainty_costs(generator, ends_are_goals):
    steps, model = toy.random_walks(generator), RewardModel(2, [8], 3, "tanh", generator)
    config = PessimismConfig(dynamics_penalty=0.5, reward_penalty=0)
    reward = PessimisticReward(model, steps, config, ends_are_goals, generator)
    sure = toy.rollout_of(steps.observations[None], steps.actions[None])
    paid = reward.relabel(sure)[0]
    ends = paid.quantile(torch.tensor([0.01, 0.99])) + ends_are_goals
    torch.testing.assert_close(ends, torch.tensor([0.0, 1.0]), atol=0.02, rtol=0)
    unsure = replace(sure, uncertainty=sure.uncertainty + 3)
    torch.testing.assert_close(reward.relabel(unsure)[0], paid - 1)


def candidate(reward, **more):
    none = dict.fromkeys(("penalty", "beyond_logs", "unsure", "ended", "ran_away"), 0.0)
    return none | {"reward": reward} | more


EVIDENCE = {
    "held_out": {"answers": 40, "right": 36},
    "endings": {"answers": 0, "chosen": 0},
    "model": {"steps": 20, "error": 0.1, "no_change": 1.0, "linear": 0.5},
    "candidates": {
        "bc_offline": candidate(0.5),
        "bc_preferred": candidate(0.6),
        "optimised": candidate(0.9),
    },
    "logged_reward": 0.4,
    "steps": 100,
    "can_end": True,
}
ENDING = {"candidates": {"optimised": {"ended": 0.5}}}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "doubtful optimised"),
        ({"held_out": {"right": 26}}, "doubtful optimised"),
        ({"held_out": {"right": 25}}, "untrusted bc_preferred"),
        ({"held_out": {"answers": 0, "right": 0}}, "untrusted bc_preferred"),
        ({"model": {"error": 0.9}}, "untrusted bc_preferred"),
        ({"candidates": {"optimised": {"penalty": 0.4}}}, "doubtful bc_preferred"),
        ({"candidates": {"optimised": {"unsure": 0.6}}}, "untrusted optimised"),
        ({"candidates": {"bc_offline": {"reward": 0.95}}}, "untrusted optimised"),
        (ENDING, "doubtful bc_preferred"),
        (ENDING | {"endings": {"answers": 9, "chosen": 9}}, "doubtful optimised"),
        (
            {"candidates": {x: {"ended": 0.6} for x in EVIDENCE["candidates"]}},
            "untrusted optimised",
        ),
    ],
)
def test_the_verdict_follows_the_evidence(changes, expected):
    verdict = verdict_on(overlay(EVIDENCE, changes))
    assert f"{verdict.level} {verdict.delivered}" == expected
