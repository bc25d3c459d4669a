"""A labeller that asks a person. Training waits until each round is handed in."""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import torch
from torch import Tensor

from ...core.preferences import LABELS, Queries
from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Step
from ...envs.camera import Camera
from ...envs.episode_history import EpisodeHistory
from ...envs.simulator import Simulator
from ...evaluation.video import side_by_side, write_video
from ...methods.preferences.config import PreferencesConfig
from ...project import layout
from ...project.console import say
from .answers import Answers
from .server import LabelServer, Round


class HumanLabeller(Stateful):
    state_fields = ("_history", "_left")

    def __init__(
        self, task: Task, simulator: Simulator, config: PreferencesConfig, opengl_fault: str | None
    ):
        self._size, self._left = config.page.size, config.queries.budget
        self._camera = Camera(task, self._size, config.queries.segment_length, 0, opengl_fault)
        self._history = EpisodeHistory(simulator, config.kept_steps, task.horizon)
        self._server = LabelServer(config.page.port)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()

    def watch(self, step: Step) -> None:
        self._history.watch(step)

    def _film(self, queries: Queries, place: int, path: Path) -> Path:
        sides = (x[place].tolist() for x in (queries.starts, queries.envs, queries.present.sum(-1)))
        films = {
            name: self._camera.film_segment(self._history.segment(*side))
            for name, *side in zip(("Left", "Right"), *sides, strict=True)
        }
        with closing(self._camera):
            write_video(path, side_by_side(films, self._size), self._camera.frames_per_second)
        return path

    def _ask(self, queries: Queries, answers: Answers) -> None:
        """Filming stays on this thread, as OpenGL needs, and runs ahead of the person."""
        self._server.round = now = Round(answers, self._left)
        say(f"Compare {answers.count - len(answers.given)} pairs of clips at {self._server.link}")
        with TemporaryDirectory() as scratch:
            while not answers.is_handed_in:
                ahead = range(len(answers.given), answers.count)
                if (place := next((x for x in ahead if x not in now.clips), None)) is None:
                    time.sleep(0.05)
                else:
                    now.clips[place] = self._film(queries, place, Path(scratch, f"{place}.gif"))
            self._server.round = None

    def label(self, queries: Queries) -> Tensor:
        answers = Answers(layout.workspace() / layout.ANSWERS, queries)
        self._left -= len(queries)
        if not answers.is_handed_in:
            self._ask(queries, answers)
        return torch.tensor([LABELS[x] for x in answers.given])
