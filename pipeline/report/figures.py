"""A run's training curves as PNGs, which need no network as the pages of `dvc plots` do."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.files import atomic_path, read_json, read_record
from ..evaluation.labels import labels_of
from ..evaluation.table import NOT_MEASURED
from ..project.curves import read_curves
from ..project.layout import Outputs
from .panels import grid

Curve = Sequence[Mapping[str, float]]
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


def _grid(panels: int, columns: int) -> tuple[Figure, list[Axes]]:
    return grid(panels, columns, 4.6, 3.3)


def _lines(axes: Axes, curve: Curve, x: str, columns: Sequence[str], **labels: str) -> None:
    for column in columns:
        if points := [(row[x], row[column]) for row in curve if column in row]:
            marker = "." if len(points) < 25 else None
            label = _LEGENDS.get(column, column.replace("_", " "))
            axes.plot(*zip(*points, strict=True), marker=marker, label=label)
    axes.set_title(labels.pop("title"), y=1)
    axes.set(**labels)
    if len(axes.lines) > 1:
        axes.legend()


def returns_figure(metrics: Mapping[str, Any], task: str) -> Figure:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes, labels = figure.add_subplot(), labels_of(metrics)
    if imagined := metrics.get("imagined"):
        key, meaning = next((k, x) for k, x in _IMAGINED.items() if k in imagined)
        distances = {labels[name]: x for name, x in imagined[key].items()}
        axes.bar_label(axes.barh(list(distances), list(distances.values())), fmt="%.3g", padding=3)
        axes.margins(x=0.15)
        axes.invert_yaxis()
        axes.set(title=NOT_MEASURED, xlabel=f"{meaning}, inside the model")
        return figure
    names = [name for name in labels if metrics["return"].get(name) is not None]
    errors = metrics["standard_error"]
    colours = ["C0" if n == "milo" else "C1" if n in errors else "lightgrey" for n in names]
    bars = axes.barh(
        [labels[name] for name in names],
        [metrics["return"][name] for name in names],
        xerr=[errors.get(name, 0) for name in names],
        color=colours,
    )
    axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.margins(x=0.15)
    axes.invert_yaxis()
    axes.set_title(task, parse_math=False)
    axes.set(xlabel="Return in the simulator (mean and standard error)")
    return figure


def ensemble_figure(training: Curve, errors: Curve) -> Figure:
    figure, (left, right) = _grid(2, 2)
    losses = ("train_loss", "holdout_loss")
    labels = {"xlabel": "Update", "ylabel": "Loss", "yscale": "log"}
    _lines(left, training, "step", losses, title="Fitting the model", **labels)
    labels = {"title": "The model on unseen logs", "xlabel": "Steps predicted"}
    labels["ylabel"] = "Error [standard deviations]"
    _lines(right, errors, "step", ("model", "no_change"), **labels)
    return figure


def coverage_figure(curve: Curve) -> Figure:
    figure, (axes,) = _grid(1, 1)
    axes.axhline(1, color="grey", linestyle="--", label="usual below this")
    labels = {"xlabel": "Percentile of steps", "ylabel": "The model's doubt"}
    labels["title"] = "Do the logs cover the expert?"
    _lines(axes, curve, "percentile", ("offline", "expert"), **labels)
    return figure


def _panels(curve: Curve, wanted: Mapping[str, Sequence[str]], xlabel: str) -> Figure:
    logged = {column for row in curve for column in row}
    panels = {title: keys for title, keys in wanted.items() if logged & set(keys)}
    figure, charts = _grid(len(panels), 3)
    for axes, (title, columns) in zip(charts, panels.items(), strict=True):
        _lines(axes, curve, "step", columns, title=title, xlabel=xlabel)
    return figure


def optimisation_figure(curve: Curve) -> Figure:
    return _panels(curve, _OPTIMISATION_PANELS, "Iteration")


def online_figure(curve: Curve, xlabel: str = "Steps in the simulator") -> Figure:
    curve = [{**row, "step": row.get("env_steps", row["step"])} for row in curve]
    levels = sorted({key for row in curve for key in row if key.startswith("return.")})
    return _panels(curve, _ONLINE_PANELS | {"Return on each level": levels}, xlabel)


def offline_figures(outputs: Outputs) -> dict[str, Figure]:
    curves, task = read_curves(outputs), read_record(outputs.settings / "evaluate.json")["task"]
    return {
        "returns": returns_figure(read_json(outputs.metrics), task),
        "ensemble": ensemble_figure(curves["ensemble"], curves["model_error"]),
        "coverage": coverage_figure(curves["coverage"]),
        "optimize": optimisation_figure(curves["optimize"]),
    }


def training_figures(outputs: Outputs) -> dict[str, Figure]:
    return {"train": online_figure(read_curves(outputs)["train"])}


def update_figures(outputs: Outputs) -> dict[str, Figure]:
    return {"train": online_figure(read_curves(outputs)["train"], "Updates")}


def save_figures(figures: Mapping[str, Figure], folder: Path) -> None:
    for name, figure in figures.items():
        with atomic_path(folder / f"{name}.png") as partial:
            figure.savefig(partial, format="png", dpi=110)
