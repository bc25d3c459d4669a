"""A labeller that asks a person about plots of signals. It waits until each round is handed in."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from ...core.preferences import LABELS, Queries
from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Step
from ...methods.preferences.config import PageConfig
from ...project import layout
from ...project.console import say
from ...report.signal_plots import SignalPlots
from .answers import Answers
from .server import LabelServer, Round

SIDES = "Left", "Right"


class PageLabeller(Stateful):
    def __init__(self, task: Task, page: PageConfig, budget: int):
        self._task, self._signals, self._left = task, page.signals, budget
        self._plots = SignalPlots(task, page.signals)  # A wrong name is reported before training.
        self._server = LabelServer(page.port)

    def close(self) -> None:
        self._server.close()

    def watch(self, step: Step) -> None:
        """Do nothing, since a query already holds all that is plotted."""

    def _draw(self, queries: Queries, place: int, folder: Path) -> Path:
        columns = (x[place] for x in (queries.observations, queries.actions, queries.present))
        clips = {
            name: (states[present], actions[present])
            for name, states, actions, present in zip(SIDES, *columns, strict=True)
        }
        path = folder / f"{place}.svg"
        path.write_text(self._plots.draw(clips, queries.present.shape[-1]), "utf-8")
        return path

    def _ask(self, queries: Queries, answers: Answers) -> None:
        """Drawing stays on this thread, as OpenGL needs, and runs ahead of the person."""
        sample = queries.observations[queries.present], queries.actions[queries.present]
        self._plots = SignalPlots(self._task, self._signals, sample)
        self._server.round = now = Round(answers, self._left)
        say(f"Compare {answers.count - len(answers.given)} pairs of clips at {self._server.link}")
        with TemporaryDirectory() as scratch:
            while not answers.is_handed_in:
                ahead = range(len(answers.given), answers.count)
                if (place := next((x for x in ahead if x not in now.clips), None)) is None:
                    time.sleep(0.05)
                else:
                    now.clips[place] = self._draw(queries, place, Path(scratch))
            now.clips.clear()

    def label(self, queries: Queries) -> Tensor:
        answers = Answers(layout.workspace() / layout.ANSWERS, queries)
        self._left -= len(queries)
        if not answers.is_handed_in:
            self._ask(queries, answers)
        return torch.tensor([LABELS[x] for x in answers.given])
