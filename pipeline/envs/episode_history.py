"""What is needed to play a segment of a training episode again, in front of a camera."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.tape import Tape
from ..core.types import Step
from .simulator import Simulator


class RecordedSegment(NamedTuple):
    seed: int
    origin: Any  # It comes from `Simulator.origin`.
    lead_in: Tensor  # These actions lead from the episode's start up to the segment.
    actions: Tensor


class EpisodeHistory(Stateful):
    """It can replay segments of each environment's last `kept_steps`. It keeps no rewards."""

    state_fields = ("_tape", "_origins")

    def __init__(self, simulator: Simulator, kept_steps: int, horizon: int):
        self._simulator, self._length = simulator, kept_steps + horizon
        self._tape = Tape(self._length)
        # Each environment's origins go by the time of the episode's first step.
        self._origins: list[dict[int, Any]] = [{0: None} for _ in simulator.seeds]

    def watch(self, step: Step) -> None:
        self._tape.append(actions=step.actions, episode_steps=step.episode_steps)
        for env in step.ended.nonzero()[:, 0].tolist():
            origins, now = self._origins[env], self._tape.now
            origins[now] = self._simulator.origin(env)
            if (oldest := next(iter(origins))) < now - self._length:
                del origins[oldest]

    def segment(self, start: int, env: int, length: int) -> RecordedSegment:
        first = start + 1 - int(self._tape.read("episode_steps", torch.tensor(start), env))
        actions = self._tape.read("actions", torch.arange(first, start + length), env)
        seed, origin = self._simulator.seeds[env], self._origins[env][first]
        return RecordedSegment(seed, origin, actions[:-length], actions[-length:])
