"""A run's training curves as PNGs, which need no network as the pages of `dvc plots` do."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ..core.files import atomic_path, read_json, read_record
from ..evaluation.labels import labels_of
from ..evaluation.table import NOT_MEASURED
from ..project.curves import read_curves
from ..project.layout import Outputs
from .page import plain
from .panels import grid

Curve = Sequence[Mapping[str, float]]
_CELL = 4.6, 3.3  # This is a panel's width and height in inches.
_LOGARITHMIC = 100  # A loss that falls by this factor gets a logarithmic axis.
_IMAGINED = {
    "share_of_logs": "Errors as a share of the logged controller's",
    "mmd": "Distance from the expert's behaviour",
}
_OPTIMISATION_PANELS = {
    "Cost of a step (the logs' aims cost 1)": ("cost", "aims", "likeness"),
    "Penalties for going beyond the logs": ("disagreement", "novelty", "margin"),
    "Reward of a step, in the model": ("reward", "imitation_reward", "penalty"),
    "Distance from the expert's behaviour": (
        "mmd",
        "penalised_mmd",
        "real_mmd",
        "real_sampled_mmd",
    ),
    "Score by which a policy is chosen": ("selection_score",),
    "The model's doubt (above 1 is unusual)": ("uncertainty",),
    "Episode length": ("length", "real_length", "real_sampled_length"),
    "The task's reward (not learned from)": ("task_reward",),
    "Error in predicting future reward": ("value_loss",),
    "Return in the simulator": ("real_return", "real_sampled_return"),
}
_ONLINE_PANELS = {
    "Return of an episode": ("return", "real_return"),
    "Episode length": ("length",),
    "Policy lag, in updates": ("policy_lag",),
    "Frames a second": ("frames_per_second",),
    "Error in predicting future reward": ("value_loss",),
    "Exploration": ("entropy", "log_std", "temperature"),
    "Discriminator": ("discriminator_loss", "accuracy"),
    "Reward model": ("preference_loss", "label_accuracy"),
    "Feedback": ("queries", "labels"),
    "Success rate": ("success_rate",),
    "Judged without rewards": ("successes", "progress"),
    "Inverse model": ("inverse_loss", "inverse_accuracy", "inverse_error"),
    "Cloning the labels": ("policy_loss",),
    "The critics' value": ("value",),
    "Reward of a step, in the model": ("imagined_reward",),
    "The model's error on unseen steps": ("holdout_loss",),
    "Reward per step": ("reward", "goal"),
    "Planning effort": ("horizon", "iterations"),
    "Seconds so far": ("planning_seconds", "update_seconds"),
    "Reconstruction": ("reconstruction_loss", "next_reconstruction_loss"),
}
_LEGENDS = {
    "train_loss": "training logs",
    "holdout_loss": "unseen logs",
    "no_change": "predicting no change",
    "offline": "logs",
    "mmd": "in the model",
    "penalised_mmd": "with the penalty",
    "real_mmd": "in the simulator",
    "real_sampled_mmd": "in the simulator, with noise",
    "real_return": "without exploration noise",
    "real_sampled_return": "with exploration noise",
    "return": "while training",
    "log_std": "log of the noise's size",
}


def _lines(axes: Axes, curve: Curve, x: str, columns: Sequence[str], title: str) -> None:
    for column in columns:
        if points := [(row[x], row[column]) for row in curve if column in row]:
            marker = "." if len(points) < 25 else None
            label = _LEGENDS.get(column, column.replace("_", " "))
            axes.plot(*zip(*points, strict=True), marker=marker, label=label)
    axes.set_title(title, y=1)
    if len(axes.lines) > 1:
        axes.legend()


def _returns_figure(metrics: Mapping[str, Any], task: str) -> Figure:
    """Draw the policy beside the baselines, by real returns or else by the model's figures."""
    figure, labels = Figure(figsize=(7, 3.6)), labels_of(metrics)
    axes = figure.add_axes((0.26, 0.14, 0.71, 0.76))
    if imagined := metrics.get("imagined"):
        key = next(x for x in _IMAGINED if x in imagined)
        bars = axes.barh([labels[x] for x in imagined[key]], list(imagined[key].values()))
        axes.set(title=NOT_MEASURED, xlabel=f"{_IMAGINED[key]}, inside the model")
    else:
        names = [name for name in labels if metrics["return"].get(name) is not None]
        errors = metrics["standard_error"]
        bars = axes.barh(
            [labels[name] for name in names],
            [metrics["return"][name] for name in names],
            xerr=[errors.get(name, 0) for name in names],
            color=["C0" if x == "milo" else "C1" if x in errors else "lightgrey" for x in names],
        )
        axes.set(title=plain(task), xlabel="Return in the simulator (mean and standard error)")
    axes.bar_label(bars, fmt="%.3g" if imagined else "%.0f", padding=3)
    axes.margins(x=0.15)
    axes.invert_yaxis()
    return figure


def _ensemble_figure(training: Curve, errors: Curve) -> Figure:
    figure, (left, right) = grid(2, 2, *_CELL)
    _lines(left, training, "step", ("train_loss", "holdout_loss"), "Fitting the model")
    left.set(xlabel="Update", ylabel="Loss")
    if left.dataLim.y1 > _LOGARITHMIC * left.dataLim.y0 > 0:
        left.set_yscale("log")
        # The usual labels are formulas, which are wide and slow to set.
        left.yaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
    _lines(right, errors, "step", ("model", "no_change"), "The model on unseen logs")
    right.set(xlabel="Steps predicted", ylabel="Error [standard deviations]")
    return figure


def _coverage_figure(curve: Curve) -> Figure:
    figure, (axes,) = grid(1, 1, *_CELL)
    axes.axhline(1, color="grey", linestyle="--", label="usual below this")
    _lines(axes, curve, "percentile", ("offline", "expert"), "Do the logs cover the expert?")
    axes.set(xlabel="Percentile of steps", ylabel="The model's doubt")
    return figure


def _panels(curve: Curve, wanted: Mapping[str, Sequence[str]], xlabel: str) -> Figure:
    """Draw those of the wanted panels for which the curve has a column."""
    logged = {column for row in curve for column in row}
    panels = {title: keys for title, keys in wanted.items() if logged & set(keys)}
    figure, charts = grid(len(panels), 3, *_CELL)
    for axes, (title, columns) in zip(charts, panels.items(), strict=True):
        _lines(axes, curve, "step", columns, title)
        axes.set_xlabel(xlabel)
    return figure


def offline_figures(outputs: Outputs) -> dict[str, Figure]:
    curves, task = read_curves(outputs), read_record(outputs.settings / "evaluate.json")["task"]
    return {
        "returns": _returns_figure(read_json(outputs.metrics), task or ""),
        "ensemble": _ensemble_figure(curves["ensemble"], curves["model_error"]),
        "coverage": _coverage_figure(curves["coverage"]),
        "optimize": _panels(curves["optimize"], _OPTIMISATION_PANELS, "Iteration"),
    }


def training_figures(outputs: Outputs, xlabel: str = "Steps in the simulator") -> dict[str, Figure]:
    curve = [{**x, "step": x.get("env_steps", x["step"])} for x in read_curves(outputs)["train"]]
    levels = sorted({key for row in curve for key in row if key.startswith("return.")})
    return {"train": _panels(curve, _ONLINE_PANELS | {"Return on each level": levels}, xlabel)}


def update_figures(outputs: Outputs) -> dict[str, Figure]:
    return training_figures(outputs, "Updates")


def save_figures(figures: Mapping[str, Figure], folder: Path) -> None:
    for name, figure in figures.items():
        with atomic_path(folder / f"{name}.png") as partial:
            figure.savefig(partial, format="png", dpi=110, pil_kwargs={"compress_level": 1})
