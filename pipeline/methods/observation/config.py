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
    encoder: Literal["mlp", "conv", "residual", "timm"] = "mlp"  # All but `mlp` are for images.
    backbone: str = "resnet18.a1_in1k"  # A timm model name.
    pretrained: bool = True  # Downloads its weights from the Hugging Face hub.
    # Channels of each convolutional stage.
    channels: Annotated[Widths, Field(max_length=8)] = [16, 32, 32]
    attention: bool = False  # Gated self-attention.
    features: Annotated[Count, Field(le=16_384)] = 64  # Encoder outputs.
    hidden: Widths = [64]
    learning_rate: Positive = 1e-3
    # Multiplies the learning rate after each iteration.
    decay: Annotated[Fraction, Field(gt=0)] = 0.9
    weight_decay: NonNegative = 0.0
    batch_size: BatchSize = 128
    first_steps: Count = 1000  # Minibatches in the first iteration.
    steps: Count = 300  # Minibatches in each later iteration.


class SuccessConfig(Config):
    rule: SuccessRule | None = None  # null chooses by episode lengths.
    bar: Positive = 0.4  # Success threshold, from random (0) to expert (1).
    trial_episodes: Episodes = 10  # Greedy episodes that evaluate each iteration's policy.


class ObservationConfig(Config):
    learners: list[Literal["bco", "abco", "iupe"]] = []
    iterations: Annotated[Count, Field(le=10_000)] = 8  # The first uses only random actions.
    random_episodes: Episodes = 100
    episodes: Episodes = 20  # Policy episodes in each later iteration.
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.1  # Validation share.
    resample: bool = False  # Mixes successful and random episodes by the success rate.
    sample: bool = False  # Samples labels and actions instead of taking the likeliest.
    success: SuccessConfig = SuccessConfig()
    inverse: NetConfig = NetConfig(learning_rate=2e-3)
    policy: NetConfig = NetConfig(learning_rate=3e-3)
    demonstrations: DemonstrationsConfig = DemonstrationsConfig(teacher_episodes=10)
    evaluation: FinalEvaluationConfig = FinalEvaluationConfig()
