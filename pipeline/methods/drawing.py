"""Draw a run's figures and its page."""

from ..evaluation.figures import save_figures
from ..project.layout import Outputs
from .spec import Method


def draw(method: Method, outputs: Outputs) -> None:
    save_figures(method.load(method.figures)(outputs), outputs.plots)
    if method.page:
        method.load(method.page)(outputs)
