"""Settings of imitation from observation. presets.yaml has each variant's own."""

from typing import Annotated, Literal

from pydantic import Field

from ...core.config import (
    BatchSize,
    Config,
    Count,
    Episodes,
    Fraction,
    NonNegative,
    Positive,
    Widths,
)
from ..common.config import DemonstrationsConfig, FinalEvaluationConfig

SuccessRule = Literal["lasts", "arrives", "resembles"]


class NetConfig(Config):
    encoder: Literal["mlp", "conv", "residual", "timm"] = "mlp"  # the last three are for pictures
    backbone: str = "resnet18.a1_in1k"  # timm's name for it
    pretrained: bool = True  # timm fetches its weights from the Hugging Face hub
    channels: Annotated[Widths, Field(max_length=8)] = [16, 32, 32]  # of the convolutions
    attention: bool = False
    features: Annotated[Count, Field(le=16_384)] = 64  # the encoder's outputs
    hidden: Widths = [64]
    learning_rate: Positive = 1e-3
    decay: Annotated[Fraction, Field(gt=0)] = 0.9  # multiplies the rate after each iteration
    weight_decay: NonNegative = 0.0
    batch_size: BatchSize = 128
    first_steps: Count = 1000  # minibatches in the first iteration
    steps: Count = 300  # and in each later one


class SuccessConfig(Config):
    rule: SuccessRule | None = None  # null chooses by the lengths of episodes
    bar: Positive = 0.4  # of the way from random actions to the expert; not for `arrives`
    trial_episodes: Episodes = 10  # greedy ones after each iteration, which pick the best policy


class ObservationConfig(Config):
    learners: list[Literal["bco", "abco", "iupe"]] = []
    iterations: Annotated[Count, Field(le=10_000)] = 8  # the first has random actions alone
    random_episodes: Episodes = 100
    episodes: Episodes = 20  # of the policy, in each later iteration
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    resample: bool = False  # mix successful episodes with the random ones, by the success rate
    sample: bool = False  # draw labels and actions, instead of taking the likeliest
    success: SuccessConfig = SuccessConfig()
    inverse: NetConfig = NetConfig(learning_rate=2e-3)
    policy: NetConfig = NetConfig(learning_rate=3e-3)
    demonstrations: DemonstrationsConfig = DemonstrationsConfig(teacher_episodes=10)
    evaluation: FinalEvaluationConfig = FinalEvaluationConfig()
