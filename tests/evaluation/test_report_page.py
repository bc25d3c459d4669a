import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from pipeline import train
from pipeline.core.names import column_names
from pipeline.core.seeds import make_generator
from pipeline.evaluation.traces import histograms, replayed
from pipeline.nets.normaliser import Normaliser
from tests import toy
from tests.api.test_training import QUICK, frame_of
from tests.runtime.test_servers import CHROMIUM, NO_BACKGROUND_TRAFFIC

MARKUP = 'angle "<i>θ</i>" & more'
VALUES = st.lists(st.floats(-(2.0**64), 2.0**64, width=32), min_size=1, max_size=30)


def test_columns_keep_their_names_where_those_fit():
    assert column_names({"height": 1, "arm": 2}, 3, "x") == ["height", "arm[0]", "arm[1]"]
    assert column_names({"gear": 1}, 2, "action") == ["action 0", "action 1"]  # one-hot


@given(VALUES, VALUES)
def test_histograms_share_bins_that_span_every_value(first, second):
    samples = {"logs": torch.tensor(first)[:, None], "expert": torch.tensor(second)[:, None]}
    (chart,) = histograms(["x"], samples | {"no actions": torch.zeros(3, 0)})
    (xs, heights), (other_xs, other_heights) = (np.array(x).T for _, x in chart["lines"])
    assert (xs == other_xs).all() and heights.max() == other_heights.max() == 1
    slack = 1e-5 * np.abs(xs).max()
    assert xs[0] - slack <= min(first + second) and max(first + second) <= xs[-1] + slack


def test_an_exact_model_replays_the_longest_held_out_episode():
    class Exact:
        members, advance, observations = 2, staticmethod(toy.move), Normaliser(1)

    steps = toy.random_walks(make_generator(0, "walks"), episodes=3)[25:70]
    *members, (_, logged) = replayed(Exact, steps)
    assert len(members) == 2 and torch.equal(logged[:-1], steps.observations[5:35])
    assert all(torch.equal(x, logged) for _, x in members)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_browser_shows_the_verdict_and_each_named_column_and_fetches_nothing(tmp_path):
    logs, shown = (
        frame_of(n, n).rename(columns={"obs_x": MARKUP, "obs_y": "speed", "action": "torque"})
        for n in (10, 2)
    )
    columns = {"observations": [MARKUP, "speed"], "actions": "torque"}
    result = train(logs=logs, expert=shown, output=tmp_path, data={"columns": columns}, **QUICK)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=NO_BACKGROUND_TRAFFIC)
        page, requests = browser.new_page(), []
        page.on("request", lambda x: requests.append(x.url))
        page.goto(address := (tmp_path / "reports/report.html").as_uri())
        assert page.locator("h1").inner_text() == f"Verdict: {result.verdict.level}"
        said = page.locator("header li").all_inner_texts()
        assert said == [x.replace("`", "") for x in result.verdict.reasons + result.verdict.advice]
        assert page.locator("figcaption").all_inner_texts() == [*[MARKUP, "speed"] * 3, "torque"]
        assert page.locator("polyline.logs").first.bounding_box()["width"] > 100
        # In each state column: a histogram, and both of the expert's episodes.
        assert page.locator("polyline.expert").count() == 2 * (1 + 2) + 1
        assert requests == [address] and page.locator("i").count() == 0
