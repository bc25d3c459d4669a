"""Planning a sweep, and the statistics that compare its results."""

import re
from contextlib import chdir
from itertools import pairwise, product

import numpy as np
import pytest
from dvc.utils.cli_parse import to_path_overrides
from dvc.utils.hydra import apply_overrides
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pipeline.core.errors import UnderstudyError
from pipeline.evaluation import aggregates, comparison, groups
from pipeline.evaluation.comparison import compare
from pipeline.evaluation.direction import direction
from pipeline.evaluation.groups import Experiment, group
from pipeline.methods.registry import methods
from pipeline.project.validation import read_yaml
from pipeline.report.comparison_page import _curves_figure, _runs_figure, write_comparison
from pipeline.runtime.params.changes import parse_values
from pipeline.runtime.sweeps.dvc_queue import flags
from pipeline.runtime.sweeps.plan import plan, shared_rounds
from pipeline.runtime.tracking.experiment_row import write_row
from pipeline.runtime.tracking.views import _view
from tests.projects import add_code, make_project, understudy


def test_averages_by_hand():
    runs = {"a": [0, 1, 2, 3, 4, 100], "b": [5, 7]}
    assert aggregates.mean(runs).value == pytest.approx((110 / 6 + 6) / 2)
    assert aggregates.interquartile_mean(runs).value == (2 + 3 + 4 + 5) / 4
    assert aggregates.mean(runs).interval is None


def test_the_interval_is_scipys_for_one_task_and_never_mixes_tasks():
    runs = np.random.default_rng(1).normal(size=20)
    oracle = stats.bootstrap([runs], np.mean, method="percentile", rng=0).confidence_interval
    assert aggregates.mean({"a": runs}).interval == pytest.approx(tuple(oracle), abs=0.02)
    assert aggregates.mean({"a": [0, 0, 0], "b": [9, 9, 9]}).interval == (4.5, 4.5)


scores = st.lists(st.integers(0, 4), min_size=1, max_size=5)


@given(scores, scores)
def test_the_probability_of_improvement_counts_pairs(ours, theirs):
    wins = np.mean([(x > y) + (x == y) / 2 for x, y in product(ours, theirs)])
    found = aggregates.probability_of_improvement({"a": ours, "b": [9]}, {"a": theirs, "c": [0]})
    assert found.value == pytest.approx(wins)


def experiments(values, task="t", **params):
    return [
        Experiment(
            "",
            "-".join([*params.values(), f"seed-{seed}"]),
            {"task": task, "seed": str(seed), **params},
            {"score.milo": x, "score.bc_both": 0.5, "optimize/mmd": 0},
        )
        for seed, x in enumerate(values)
    ]


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([6, 7, 8], "too few seeds to tell"),
        ([6, 7, 8, 9, 10], "better"),
        ([-1, -2, -3, -4, -5], "worse"),
        ([0, 2, 3, 4, 6], "no clear difference"),
    ],
)
def test_verdicts(values, verdict):
    groups = group(experiments(values, weight="10") + experiments([1, 2, 3, 4, 5], weight="9"))
    result = compare(groups, "score.milo")
    found = {x.name: x.conclusion for x in result.lines if x.group}
    assert found == {"9-seed-*": "the baseline", "10-seed-*": verdict}
    assert ("Too few seeds" in result.text()) == (len(values) < 5)


def test_groups_span_tasks_and_count_a_repeated_seed_once():
    runs = experiments([0], "a", lr="1", noise="0") + experiments(
        [1, 2], "a", lr="1", noise="0", threads="2"
    )
    runs += experiments([3], "b", lr="1", noise="4") + experiments([4], "a", lr="2", noise="0")
    first, second = group(runs)
    assert (first.label, first.values("score.milo")) == ("lr=1", {"a": [1, 2], "b": [3]})
    assert "Not every group ran every task" in compare([first, second], "score.milo").text()


def test_the_baseline_is_named_or_is_the_best_cloning():
    groups = group(experiments([1], **{"a.lr": "1.0"}) + experiments([2], **{"a.lr": "2.0"}))

    def baseline(chosen, wanted):
        return next(
            x.name for x in compare(chosen, "score.milo", wanted).lines if not x.improvement
        )

    assert baseline(groups, "lr=2") == "2.0-seed-0"
    assert (
        baseline(groups, "bc_both")
        == baseline(groups[:1], None)
        == "Cloning the expert and the logs"
    )
    with pytest.raises(UnderstudyError, match=r"fits 0 groups. Give one of: a.lr=1.0; a.lr=2.0"):
        baseline(groups, "lr=3")


def test_the_page_needs_nothing_else_and_users_text_stays_text(tmp_path):
    text = "<script>$\\frac$</script>"
    groups = group(experiments([1, 2], text, path=text) + experiments([2, 3], text, path="b"))
    path = tmp_path / "page.html"
    write_comparison(path, [compare(groups, "score.milo")], lambda *_: {1: 0.5, 2: 0.1})
    html = path.read_text("utf-8")
    assert "<script" not in html and "&lt;script&gt;" in html
    assert html.count("src=") == html.count('src="data:image/svg') == 2
    assert html.count("href=") == html.count('href="data:,"')


def test_values_are_yaml():
    grid = parse_values(["a.b=0.1,1e-6,0.1", "+c=[64,64],[8]", "d=null,x y,'1,2'"])
    assert grid == {"a.b": [0.1, 0.000001], "c": [[64, 64], [8]], "d": [None, "x y", "1,2"]}
    for wrong in (["a"], ["a="], ["a=[1"], ["a=1", "a=2"]):
        with pytest.raises(UnderstudyError, match=r"^a"):
            parse_values(wrong)


texts = st.text(" ab'\",:=[]{}\\/*é1", min_size=1, max_size=8)


@settings(max_examples=60)
@given(texts | st.floats(1e-9, 1e9) | st.none() | st.booleans() | st.lists(texts | st.integers()))
def test_a_value_reaches_params_unchanged_through_dvc(tmp_path, value):
    (path := tmp_path / "params.yaml").write_text("a: {b: 0}\n")
    (overrides,) = to_path_overrides(flags({"a.b": value, "params.yaml:a.new": 1})[1::2]).values()
    apply_overrides(path, overrides)
    assert read_yaml(path) == {"a": {"b": value, "new": 1}}


def test_each_shared_stage_is_planned_once_after_what_it_needs(tmp_path):
    with chdir(add_code(make_project(tmp_path))):
        grid = {"ensemble.steps": [5, 6], "reward.penalty_weight": [0, 0.5], "seed": [0, 1]}
        planned = plan(grid)
        rounds = [[stages for _, stages in tasks] for tasks in shared_rounds(planned)]
        assert rounds == [
            2 * [["collect", "prepare", "warmstart", "baselines"]],
            4 * [["ensemble", "threshold"]],
        ]
        names = {x.name for x in planned}
        one = {key: values[:1] for key, values in grid.items()}
        assert len(names) == 8 and plan(one, done=names)[0].name in names
        with (tmp_path / "pipeline/learners/npg.py").open("a") as file:
            file.write("# edited\n")
        assert plan(one, done=names)[0].name not in names


def test_no_setting_that_changes_a_policy_is_hidden_and_losses_rank_upwards():
    def run(task, every, mmd):
        params = {"task": task, "seed": "0", "optimize.checkpoint_every": every}
        return groups.Experiment("", "", params, {"optimize/mmd": mmd})

    found = groups.group([run("hopper", "10", 0.9), run("hopper", "20", 0.1)])
    assert len(found) == 2 and "Lower" in comparison.compare(found, "optimize/mmd").text()
    (pooled,) = groups.group([run("hopper", "10", 0.9), run("ant", "20", 0.1)])
    assert groups.differing_between_tasks(pooled) == ["optimize.checkpoint_every"]


def test_a_metrics_direction_is_known_from_its_name_or_is_given():
    names = ("train/imagined_reward", "imagined.mmd.milo", "standard_error.milo", "length.milo")
    assert list(map(direction, names)) == ["higher", "lower", "lower", None]
    headlines = (x for method in methods() for x in method.headline_metrics)
    assert all(map(direction, headlines))
    found = group([Experiment("", str(x), {"lr": str(x)}, {"length.milo": x}) for x in (1, 2)])
    for better, order in (("higher", ["2", "1"]), ("lower", ["1", "2"])):
        assert [x.name for x in compare(found, "length.milo", better=better).lines] == order


def test_seven_long_labels_are_whole_and_apart():
    keys = [f"optimize.npg.critic.{x}" for x in ("learning_rate", "batch_size", "mixed_precision")]
    settings = [dict(zip(keys, x, strict=True)) for x in product(["0.0001", "0.0003"], repeat=3)]
    found = group([Experiment("", str(x), x, {"score.milo": 1}) for x in settings[:7]])
    (figure := _runs_figure(compare(found, "score.milo"))).draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert all(0 <= box.x0 < box.x1 < figure.bbox.width / 2 for box in boxes)
    assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))


def test_the_ranking_has_names_digits_verdicts_and_changes_of_data():
    runs = [
        Experiment(
            "", name, {"seed": "0", "data": logs, "lr": lr}, {"mmd": x}, verdict, {"offline": logs}
        )
        for name, lr, x, verdict, logs in (
            ("first", "1", 0.00020014, "trusted", "old"),
            ("gentle", "2", 0.0004, "doubtful", "old"),
            ("monday", "2", 0.00020011, "untrusted", "new"),
        )
    ]
    _, *rows = compare(group(runs), "mmd").ranking()
    assert [(*x[:2], x[3], *x[5:]) for x in rows] == [
        ("monday", "best", "0.00020011", "untrusted", "logs changed"),
        ("first", "", "0.00020014", "trusted", "same"),
        ("gentle", "", "0.00040000", "doubtful", "same"),
    ]


def test_a_run_with_a_further_aim_is_no_repeat_of_one_without():
    runs = experiments([1]) + experiments([2], **{"goal.track.level": "3"})
    assert [x.label for x in group(runs)] == ["goal.track.level=3", "goal.track.level=-"]


def test_a_groups_curve_goes_on_after_its_shortest_seed():
    curves = {"seed-0": {0: 1, 10: 1}, "seed-1": {0: 3, 5: 3, 30: 3}}
    result = compare(group(experiments([1, 2])), "score.milo")
    (line,) = _curves_figure(result, "t", lambda x, _: curves[x.name]).axes[0].lines
    assert line.get_xydata().tolist() == [[0, 2], [5, 2], [10, 2], [30, 3]]


def test_mlflows_table_has_the_varied_params_and_no_bookkeeping():
    runs = experiments([1], threads="1", **{"reward.penalty_weight": "0.1"})
    runs += experiments([2], threads="2", **{"reward.penalty_weight": "0.9"})
    for number in "12":
        lineage = {"round": number, "parent": f"before {number}", "offline": number}
        runs += experiments([3], method="refine", threads="1", **lineage)
    columns = [x for x in _view(runs)["selectedColumns"] if x.startswith("params")]
    assert columns == [f"params.`{x}`" for x in ("reward.penalty_weight", "method", "seed", "task")]


def test_the_rows_of_a_sweep_of_five_seeds_show_the_better_setting(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(project := make_project(tmp_path))
    (project / "reports/plots").mkdir(parents=True)
    planned = plan({"ppo.learning_rate": [1e-9, 0.01], "seed": [*range(5)]}, method="ppo")
    for experiment in planned:
        changes = {key.partition(":")[2]: x for key, x in experiment.changes.items()}
        rate, seed = changes["ppo.learning_rate"], changes["seed"]
        monkeypatch.setenv("DVC_EXP_NAME", experiment.name)
        params = {"task": "pendulum", "seed": seed, "ppo": {"learning_rate": rate}}
        write_row(params, {"return": {"policy": seed + 1000 * rate}})
    understudy(project, "compare")
    rows = [re.split(" {2,}", x) for x in capsys.readouterr().out.splitlines() if "seed-*" in x]
    best, other = rows[:2]
    assert best[:3] == ["learning_rate-0.01-seed-*", "best", "5"] and best[4] == "better"
    assert other[:2] == ["learning_rate-1e-09-seed-*", "5"] and " to " in other[2]
    page = (project / "comparison.html").read_text("utf-8")
    assert all(x.name in page for x in planned)
