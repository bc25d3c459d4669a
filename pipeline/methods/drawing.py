"""Draw a run's figures and the charts of its page."""

from ..envs.workers import in_processes
from ..project.layout import Outputs
from ..report.figures import save_figures
from .spec import Method


def draw(method: Method, outputs: Outputs, cores: int = 1) -> None:
    def draw_figures() -> None:
        save_figures(method.load(method.figures)(outputs), outputs.plots)

    if method.page:
        in_processes([lambda: method.load(method.page)(outputs, cores), draw_figures], cores)
    else:
        draw_figures()
