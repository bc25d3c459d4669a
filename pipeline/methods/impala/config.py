"""Settings of IMPALA."""

from typing import Annotated, Literal

from pydantic import Field

from ...core.config import Count, Whole
from ...learners.config import VTraceConfig
from ..common.config import LearningConfig

Few = Annotated[Count, Field(le=1024)]
RewardClip = Literal["unit", "soft", "none"]


class ImpalaConfig(LearningConfig):
    """`envs` and `rollout_steps` are the size of one actor's unroll."""

    learners: list[Literal["vtrace"]] = []  # type: ignore[assignment]
    # Tasks that the actors take in turn; [] means `task`.
    levels: Annotated[list[Annotated[str, Field(min_length=1)]], Field(max_length=1024)] = []
    # A Ray cluster's HOST:PORT; null takes RAY_ADDRESS, or starts a local Ray.
    address: str | None = None
    actors: Few | None = None  # null is one per level, and at least 2.
    batch: Few | None = None  # Unrolls per update; null is one per actor.
    queue: Annotated[Count, Field(le=64)] = 2  # Unrolls that an actor may be ahead of the learner.
    in_order: bool = True  # false takes whichever unroll is ready, which is not reproducible.
    lag: Annotated[Whole, Field(le=1000)] = 0  # Extra policy lag, in updates.
    # `unit` clips to [-1, 1]; `soft` is 5 tanh(r / 5), times 0.3 below 0.
    reward_clip: RewardClip = "unit"
    vtrace: VTraceConfig = VTraceConfig()

    @property
    def actor_count(self) -> int:
        return self.actors or max(2, len(self.levels))

    @property
    def unrolls(self) -> int:
        return self.batch or self.actor_count

    @property
    def rollout_size(self) -> int:
        return self.unrolls * self.envs * self.rollout_steps
