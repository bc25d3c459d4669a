from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from pipeline.core.centring import Centring
from pipeline.report.figures import _ensemble_figure
from pipeline.report.panels import side_by_side, time_axis
from pipeline.report.signal_plots import SignalPlots
from tests import toy


def texts_of(svg):
    return [x.text for x in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def row_of(*names, values=([0, 1], [1, 0])):
    return [{"name": x, "kind": "measurement", "values": values} for x in names]


def task_with(*names, **changes):
    parts = dict.fromkeys(names, 1)
    return replace(toy.LINE, observation_size=len(names), observation_parts=parts, **changes)


def test_a_fast_signal_is_a_band_that_keeps_its_extremes_on_both_sides():
    fast, slow = np.sin(np.arange(1000.0)), np.linspace(0, 0.5, 1000)
    fast[501] = 2
    figure = side_by_side(
        "ab", [row_of("x", values=(fast, slow)), row_of("y", values=[slow] * 2)], 1
    )
    assert [len(x.lines[0].get_xdata()) < 60 for x in figure.axes] == [True, True, False, False]
    assert figure.axes[0].patches[0].get_data().values.max() == 2
    assert figure.axes[0].get_ylim() == figure.axes[1].get_ylim()


def test_long_names_stay_inside_the_figure_and_apart():
    names = [f"{'plant.reactor_temperature.' * 5}{x} [degC]" for x in "abc"]
    figure = side_by_side("ab", [row_of(*names), row_of(names[0])], None, row_height=0.8)
    figure.draw_without_rendering()
    texts = [text for axes in figure.axes[::2] for text in axes.get_legend().get_texts()]
    boxes = [x.get_window_extent() for x in (*texts, *figure.axes)]
    assert all(x.x0 >= 0 for x in boxes) and texts[1].get_text().endswith("b [degC]")
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("last", [0.39, 1e-5])
def test_the_labels_of_the_models_loss_stay_inside_the_figure_and_apart(last):
    training = [{"step": 1, "train_loss": 0.425}, {"step": 2, "train_loss": last}]
    (figure := _ensemble_figure(training, [])).draw_without_rendering()
    axis = figure.axes[0].yaxis
    boxes = [x.get_window_extent() for x in axis.get_ticklabels(which="both") if x.get_text()]
    assert len(boxes) > 1 and all(x.x0 > axis.label.get_window_extent().x1 for x in boxes)


def test_time_is_in_a_unit_that_needs_no_exponent():
    assert time_axis(0.02, 50) == (0.02, "Time [s]") and time_axis(20, 50) == (1 / 3, "Time [min]")


@pytest.mark.parametrize(
    ("names", "wanted", "plots"),
    [
        (("flow", "level_pv [m]", "levelTarget [m]"), None, [[1, 2], [0], [3]]),
        (("flow [l/s]", "level [m]", "setpoint [m]"), None, [[1, 2], [0], [3]]),
        (("T1", "T2", "SP2"), None, [[1, 2], [0], [3]]),
        (("T1", "T2", "SP2"), ["T2", "T1"], [[1, 2], [0]]),
        (("T1", "T2", "SP2"), [["T1", "T2"], "SP2"], [[0, 1], [2]]),
        (("T1", "T2", "speed"), None, [[0], [1], [2], [3]]),
        (("target", "a", "b"), None, [[0], [1], [2], [3]]),
    ],
)
def test_a_measurement_shares_its_plot_with_its_set_point(names, wanted, plots):
    states = torch.tensor([[50.0, 1, 1], [52, 4, 5], [51, 9, 9]])
    assert SignalPlots(task_with(*names), wanted, (states, states[:, :1])).plots == plots


def test_clips_show_true_values_and_names_as_text():
    centring = Centring((5000.0, 5000.0), (1.0, 1.0))
    task = task_with("温度", "</text><script>\x01$a$", centring=centring, period=0.5)
    states = torch.tensor([[0.0, 1.0], [0.5, 2.0], [1.0, 3.0]])
    clips = {"Left": (states, states[:, :1]), "Right": (states[:2] - 4, states[:2, :1])}
    texts = texts_of(SignalPlots(task, [["温度", "*script*"]]).draw(clips, 3))
    assert {"Left", "Right (it ends early)", "温度", "</text><script> $a$", "5000"} <= set(texts)
