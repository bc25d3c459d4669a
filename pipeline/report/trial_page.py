"""A round's page: before and after first, and then every trial beside its prediction."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from ..project.layout import Outputs
from .figures import save_figures
from .page import plain, write_page

# This maps a title, and then a round and policy, to the trials' figures and any predicted one.
Panels = Mapping[str, Mapping[str, tuple[Sequence[float], float | None]]]


def _figure(panels: Panels) -> Figure:
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for place, (title, groups) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), place)
        real = [(i, x) for i, (values, _) in enumerate(groups.values()) for x in values]
        places, figures = [i for i, _ in real], [x for _, x in real]
        axes.plot(places, figures, "C0o", alpha=0.5, label="A real trial")
        known = {i: x for i, (_, x) in enumerate(groups.values()) if x is not None}
        axes.plot(list(known), list(known.values()), "C1_", markersize=18, label="Predicted")
        axes.set_xticks(range(len(groups)), list(groups), rotation=25, horizontalalignment="right")
        axes.set(ylabel=plain(title), xlabel="Round and policy", xlim=(-0.6, len(groups) - 0.39))
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]), top=1.1 * max(0.01, axes.get_ylim()[1]))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def write_trial_page(outputs: Outputs, panels: Panels, **values: object) -> None:
    figure = _figure(panels)
    save_figures({"trials": figure}, outputs.plots)
    write_page(outputs.page, "trial.html", figure=figure, **values)
