"""Draw a run's figures and the charts of its page."""

from ..project.layout import Outputs
from ..report.figures import save_figures
from .spec import Method


def draw(method: Method, outputs: Outputs) -> None:
    save_figures(method.load(method.figures)(outputs), outputs.plots)
    if method.page:
        method.load(method.page)(outputs)
