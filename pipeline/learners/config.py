"""Settings of the update rules."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator

from ..core.config import (
    BatchSize,
    Config,
    Count,
    Decay,
    Fraction,
    NonNegative,
    Positive,
    Whole,
    Widths,
)

LogStd = Annotated[float, Field(ge=-10, le=2)]


class CloningConfig(Config):
    hidden: Widths = [64, 64]
    steps: Count = 1500
    batch_size: BatchSize = 256
    learning_rate: Positive = 3e-3
    weight_decay: NonNegative = 0.0
    anneal: bool = True
    expert_share: Fraction = 0.0  # of each minibatch; the rest is offline data
    expert_input_noise: NonNegative = 0.0  # std, in standardised units; smooths between few pairs


class CriticConfig(Config):
    # `q` values each discrete action, and learns by tree backup instead of GAE.
    kind: Literal["value", "q"] = "value"
    hidden: Widths = [128, 128]
    activation: Literal["relu", "tanh", "silu"] = "relu"
    scale: Positive | None = None  # of the net's outputs; null suits rewards near 1
    mixed_precision: bool = False  # as the ensemble's
    # The rest is for a critic that regresses by itself, after each policy step.
    steps: Annotated[Count, Field(le=10_000)] = 40  # minibatches per update
    batch_size: BatchSize = 512
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 0.0


class ActorCriticConfig(Config):
    discount: Decay = 0.99
    trace_decay: Fraction = 0.95  # GAE's lambda; 1 gives plain returns
    standardise: bool = True  # each rollout's advantages
    entropy_weight: NonNegative = 0.0
    min_log_std: LogStd = -2.0
    max_log_std: LogStd | None = None
    sequence_length: Count | None = None  # steps that a GRU's gradient spans; null is the rollout
    critic: CriticConfig = CriticConfig()

    @field_validator("max_log_std")
    @classmethod
    def _is_above_the_floor(cls, highest: float | None, info: ValidationInfo) -> float | None:
        if highest is not None and highest < info.data.get("min_log_std", highest):
            raise ValueError("should be at least min_log_std")
        return highest


class CloningTermConfig(Config):
    """Without demonstrations there is no such term."""

    cloning_weight: NonNegative = 0.1  # of the demonstrations' mean log-likelihood
    cloning_fade: Fraction = 0.0  # the share of that weight that is gone by the last iteration


class NPGConfig(CloningTermConfig, ActorCriticConfig):
    kl_first: Positive = 0.05  # the step's size as a KL divergence, falling linearly...
    kl_last: Positive = 0.005  # ...to this
    cg_steps: Count = 10  # of conjugate gradients
    damping: Positive = 1e-2
    fisher_rows: Count | None = 2048  # rows that estimate the Fisher matrix; null for all


class SHACConfig(Config):
    learning_rate: Positive = 1e-3
    discount: Decay = 0.99  # gamma
    trace_decay: Fraction = 0.95  # the critic's TD lambda
    action_std: Positive = 0.1  # of exploration at most, where the bounds are -1 and 1
    kl_weight: NonNegative = 0.03  # of the KL divergence from the policy that it starts from
    # Smooth, since the policy follows its gradient.
    critic: CriticConfig = CriticConfig(activation="silu", steps=8, learning_rate=2e-3)


class DescentConfig(ActorCriticConfig):
    learning_rate: Positive = 5e-4
    anneal: bool = True  # the learning rate falls linearly to zero

    def rate_at(self, progress: float) -> float:
        return self.learning_rate * (1 - progress * self.anneal)


class GradientConfig(DescentConfig):
    optimiser: Literal["adam", "rmsprop"] = "adam"
    epsilon: Positive = 1e-8  # the optimiser's
    epochs: Count = 1
    batch_size: BatchSize | None = None  # steps; null is the whole rollout
    max_gradient_norm: Positive = 0.5
    value_weight: Positive | None = None  # of the critic's loss; with null it regresses by itself


class PPOConfig(CloningTermConfig, GradientConfig):
    epochs: Count = 8
    batch_size: BatchSize | None = 512
    clip: Positive = 0.2
    clip_last: NonNegative | None = None  # the clip range moves linearly to this
    critic: CriticConfig = CriticConfig(steps=100, batch_size=256)

    def clip_at(self, progress: float) -> float:
        last = self.clip if self.clip_last is None else self.clip_last
        return self.clip + progress * (last - self.clip)


class ACKTRConfig(DescentConfig):
    learning_rate: Positive = 0.25
    standardise: bool = False
    value_weight: Positive = 0.5
    kl: Positive = 1e-3  # a step is cut back to this squared length under the Fisher matrix
    damping: Positive = 1e-2
    momentum: Decay = 0.5
    factor_decay: Decay = 0.99  # of the Kronecker factors' moving averages
    eigen_every: Count = 10  # updates between their eigendecompositions


class VTraceConfig(DescentConfig):
    learning_rate: Positive = 2e-3
    optimiser: Literal["adam", "rmsprop"] = "adam"
    epsilon: Positive = 1e-5  # the optimiser's
    max_gradient_norm: Positive = 1.0
    value_weight: Positive = 0.5  # of the critic's loss
    entropy_weight: NonNegative = 0.01
    standardise: bool = False
    trace_decay: Fraction = 1.0
    min_log_std: LogStd = -3.0
    max_log_std: LogStd | None = 1.0
    correct: bool = True  # false treats stale steps as the policy's own
    rho_limit: Positive = 1.0  # importance ratios are cut here in each step's error...
    trace_limit: Positive = 1.0  # ...and here in how far back that error reaches
    critic: CriticConfig = CriticConfig(hidden=[64, 64], activation="tanh", scale=1.0)


class ReconstructionConfig(Config):
    current: NonNegative = 0.0  # weight of decoding the observation from the features
    next: NonNegative = 0.0  # and of decoding the next one, given the action too
    hidden: Widths = [64]


class SACConfig(Config):
    discount: Decay = 0.99
    learning_rate: Positive = 3e-4  # of the policy and the temperature
    critic_learning_rate: Positive = 3e-4
    critic_hidden: Widths = [256, 256]
    mixed_precision: bool = True  # in updates, as the ensemble's
    target_rate: Annotated[Fraction, Field(gt=0)] = 0.005  # at which the target critics follow
    temperature: Positive = 0.2  # at the start
    learn_temperature: bool = True
    target_entropy: float | None = None  # with action bounds of -1 and 1; null is -1 per action
    deterministic: bool = False  # a policy without entropy, which explores by...
    noise: NonNegative = 0.1  # ...noise of this std
    batch_size: BatchSize = 256
    updates_per_step: Annotated[Positive, Field(le=1000)] = 1.0  # it may be a fraction
    warmup_steps: Whole = 5000  # of uniform actions, before the first update
    buffer_size: Annotated[Count, Field(le=10**8)] = 1_000_000

    def for_run(self, steps: int) -> Self:
        """With no more room in the buffer than the run can fill."""
        return self.model_copy(update={"buffer_size": min(self.buffer_size, steps)})


class IQLConfig(Config):
    updates: Count = 20_000
    hidden: Widths = [128, 128]  # of the policy and of each critic
    discount: Decay = 0.99
    expectile: Annotated[float, Field(gt=0, lt=1)] = 0.7  # tau; 0.5 values the logged controller
    inverse_temperature: NonNegative = 3.0  # beta, of the advantages; 0 is plain cloning
    learning_rate: Positive = 1e-3  # the policy's falls linearly to zero
    target_rate: Annotated[Fraction, Field(gt=0)] = 0.02  # at which the target critics follow
    batch_size: BatchSize = 256


class WarmstartConfig(CloningConfig):
    steps: Whole = 1500  # 0 starts from random weights
    expert_share: Fraction = 0.3
    expert_input_noise: NonNegative = 0.15
    # It replaces the cloned one, so that optimisation explores. null keeps that.
    log_std: LogStd | None = -1.0


class BaselinesConfig(Config):
    bc_expert: CloningConfig = CloningConfig(steps=3000, weight_decay=0.3, expert_share=1.0)
    bc_offline: CloningConfig = CloningConfig(steps=5000)
    bc_both: CloningConfig = CloningConfig(steps=5000, expert_share=0.3, expert_input_noise=0.15)
