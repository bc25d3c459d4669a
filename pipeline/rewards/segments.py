"""Where queries come from: the latest steps of training, or logs, cut into segments."""

from typing import ClassVar

import torch
from torch import Tensor

from ..core.preferences import Queries
from ..core.seeds import random_rows
from ..core.state import Stateful
from ..core.tape import Tape
from ..core.types import Step, Transitions

_KEPT = ("observations", "actions", "terminated", "ended")


class Segments(Stateful):
    """A segment stays within one episode.

    It is short only if the task ended it, so that ending counts, or if it is the whole episode.
    """

    state_fields: ClassVar[tuple[str, ...]] = ("_tape",)

    def __init__(self, length: int, kept_steps: int):
        self._length, self._tape = length, Tape(kept_steps)

    def watch(self, step: Step) -> None:
        self._tape.append(**{name: getattr(step, name) for name in (*_KEPT, "episode_steps")})

    def _sizes(self) -> Tensor:
        """Return the (T, B) length of the segment that starts at each step, or 0 if none does."""
        tape, times = self._tape, self._tape.times
        ended, rows = tape.read("ended", times), torch.arange(len(times))[:, None]
        last = torch.where(ended, rows, len(times) - 1).flip(0).cummin(0).values.flip(0)
        sizes = (last - rows + 1).clamp(max=self._length)
        is_whole = ended.gather(0, last) & (tape.read("episode_steps", times) == 1)
        falls = tape.read("terminated", times).gather(0, last)
        return sizes * ((sizes == self._length) | falls | is_whole)

    def draw(self, count: int, generator: torch.Generator) -> Queries | None:
        """Draw pairs of segments uniformly, or return None if there is no segment yet."""
        tape, sizes = self._tape, self._sizes()
        if not len(places := sizes.nonzero()):
            return None
        rows, envs = places[random_rows(len(places), (count, 2), generator).cpu()].unbind(-1)
        starts, offsets = tape.times[rows], torch.arange(self._length)
        present = offsets < sizes[rows, envs, None]
        observations, actions = (
            tape.read(name, starts[..., None] + offsets, envs[..., None]) * present[..., None]
            for name in ("observations", "actions")
        )
        pairs = Queries(observations, actions, present, starts, envs)
        return pairs.map(lambda x: x.to(generator.device))


class LoggedSegments(Segments):
    """Segments of the logs. The `starts` of its queries are row numbers in the logs."""

    state_fields = ()

    def __init__(self, length: int, logs: Transitions):
        steps = logs.steps_into_episode() + 1
        self._length = min(length, int(steps.max()))
        self._tape = Tape.of(**{x: getattr(logs, x) for x in _KEPT}, episode_steps=steps)
