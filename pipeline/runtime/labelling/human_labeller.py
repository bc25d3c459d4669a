"""A labeller that asks a person about videos of a simulator, or about plots if it cannot render."""

from contextlib import closing
from pathlib import Path

from ...core.errors import UnderstudyError
from ...core.preferences import Queries
from ...core.task import Task
from ...core.types import Step
from ...envs.camera import Camera
from ...envs.episode_history import EpisodeHistory
from ...envs.simulator import Simulator
from ...evaluation.video import side_by_side, write_video
from ...methods.preferences.config import PreferencesConfig
from ...project.console import say
from .page_labeller import SIDES, PageLabeller


def _camera(task: Task, config: PreferencesConfig, opengl_fault: str | None) -> Camera | None:
    if config.page.signals:
        return None
    try:
        return Camera(task, config.page.size, config.queries.segment_length, 0, opengl_fault)
    except UnderstudyError as error:
        say(f"The page plots signals instead of a video: {error}")
        return None


class HumanLabeller(PageLabeller):
    state_fields = ("_history", "_left")

    def __init__(self, simulator: Simulator, config: PreferencesConfig, opengl_fault: str | None):
        task = simulator.task
        self._size, self._camera = config.page.size, _camera(task, config, opengl_fault)
        self._history = EpisodeHistory(simulator, config.kept_steps, task.horizon)
        super().__init__(task, config.page, config.queries.budget)

    def watch(self, step: Step) -> None:
        self._history.watch(step)

    def _draw(self, queries: Queries, place: int, folder: Path) -> Path:
        if not (camera := self._camera):
            return super()._draw(queries, place, folder)
        sides = (x[place].tolist() for x in (queries.starts, queries.envs, queries.present.sum(-1)))
        films = {
            name: camera.film_segment(self._history.segment(*side))
            for name, *side in zip(SIDES, *sides, strict=True)
        }
        path = folder / f"{place}.gif"
        with closing(camera):
            write_video(path, side_by_side(films, self._size), camera.frames_per_second)
        return path
