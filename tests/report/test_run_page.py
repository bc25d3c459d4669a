import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from pipeline import train
from pipeline.core.files import read_record
from pipeline.core.names import column_names
from pipeline.evaluation.traces import histograms
from tests.api.test_training import QUICK, frame_of
from tests.report.test_panels import texts_of
from tests.runtime.test_servers import CHROMIUM, NO_BACKGROUND_TRAFFIC

MARKUP = '"<i>θ</i>" & $x$'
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
    slack = 1e-4 * np.abs(xs).max()
    assert xs[0] - slack <= min(first + second) and max(first + second) <= xs[-1] + slack


def test_the_workspace_and_the_record_have_the_same_named_page(finished):
    (record,) = finished.glob("runs/[!.]*")
    page = (finished / "reports/report.html").read_text("utf-8")
    assert page == (record / "reports/report.html").read_text("utf-8")
    assert f"<h1>Run {record.name}</h1>" in page and f"runs/{record.name}/policy" in page


@pytest.mark.renders
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_browser_shows_all_that_was_printed_and_whole_episodes_and_fetches_nothing(tmp_path):
    logs, shown = (
        frame_of(n, n).rename(columns={"obs_x": MARKUP, "obs_y": "v [m/s]", "action": "torque"})
        for n in (10, 2)
    )
    logs.to_csv(path := tmp_path / "monday.csv", index=False)
    settings = QUICK | {
        "data": {"columns": {"observations": [MARKUP, "v"], "actions": "torque"}},
        "goal": {"track": {"v": 0.25}, "from_expert": False},
    }
    result = train(logs=path, expert=shown, output=(run := tmp_path / "run"), **settings)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=NO_BACKGROUND_TRAFFIC)
        page, requests = browser.new_page(viewport={"width": 1366, "height": 650}), []
        page.on("request", lambda x: requests.append(x.url))
        page.goto(address := (run / "reports/report.html").as_uri())
        header, text = (page.locator(x).inner_text() for x in ("header", "body"))
        assert page.locator(".verdict").bounding_box()["y"] < 200
        assert page.evaluate("document.documentElement.scrollWidth") <= 1366
        assert page.evaluate("[...document.images].every(x => x.naturalWidth == 1200)")
        assert requests == [address] and page.locator("i").count() == 0
    assert all(x in header for x in (result.name, "monday.csv", result.policy.trail.date[:4]))
    printed, on_page = (set(re.findall(r"\w+(?:\.\d+)?%?", x)) for x in (repr(result), text))
    assert printed - on_page == {"Next"}

    (speed, target), *_ = read_record(run / "reports/traces.json")["typical"]["rows"]
    before, after = speed["values"]
    assert before[0] == pytest.approx(after[0], abs=1e-3) and before != after
    assert set(target["values"][1]) == {0.25}
    episodes = (x["v [m/s]"].tolist() for _, x in logs.groupby("episode"))
    assert any(len(x) == len(before) and np.allclose(x, before, atol=1e-3) for x in episodes)
    labels = texts_of(read_record(run / "reports/charts.json")["policy"][0]["svg"])
    assert {MARKUP, "v [m/s]", "set-point 0.25", "torque", "Time [steps]"} <= set(labels)
