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

    family = "impala"
    apart_from_training = ("address",)

    learners: list[Literal["vtrace"]] = []  # type: ignore[assignment]
    # Named like `task`, which is the only one if there are none. Actor i plays level i, in turn.
    levels: Annotated[list[Annotated[str, Field(min_length=1)]], Field(max_length=1024)] = []
    address: str | None = None  # a cluster's HOST:PORT; else RAY_ADDRESS; else a Ray of its own
    actors: Few | None = None  # null is one for each level, and at least 2
    batch: Few | None = None  # unrolls in an update; null is as many as there are actors
    queue: Annotated[Count, Field(le=64)] = 2  # unrolls that an actor may be ahead of the learner
    in_order: bool = True  # false takes whichever unroll is ready, so that no two runs are alike
    lag: Annotated[Whole, Field(le=1000)] = 0  # updates by which actors' weights are held back
    reward_clip: RewardClip = "unit"  # to [-1, 1]; soft is 5 tanh(r / 5), times 0.3 below 0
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
