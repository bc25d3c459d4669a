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
    expert_share: Fraction = 0.0  # Batch share of expert pairs.
    expert_input_noise: NonNegative = 0.0  # Noise (sigma) on standardised expert inputs.


class CriticConfig(Config):
    # `q` learns discrete action values by tree backup instead of GAE.
    kind: Literal["value", "q"] = "value"
    hidden: Widths = [128, 128]
    activation: Literal["relu", "tanh", "silu"] = "relu"
    scale: Positive | None = None  # Output scale; null suits rewards near 1.
    mixed_precision: bool = False  # Uses bfloat16 if the CPU supports it.
    # Minibatches per update, if the critic is fitted separately.
    steps: Annotated[Count, Field(le=10_000)] = 40
    batch_size: BatchSize = 512
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 0.0


class ActorCriticConfig(Config):
    discount: Decay = 0.99  # Discount factor (gamma).
    trace_decay: Fraction = 0.95  # GAE lambda.
    standardise: bool = True  # Normalises advantages.
    entropy_weight: NonNegative = 0.0  # Entropy coefficient (ent_coef).
    min_log_std: LogStd = -2.0  # Lower bound on log sigma.
    max_log_std: LogStd | None = None  # Upper bound on log sigma.
    sequence_length: Count | None = None  # Truncated BPTT length; null is the whole rollout.
    critic: CriticConfig = CriticConfig()

    @field_validator("max_log_std")
    @classmethod
    def _is_above_the_floor(cls, highest: float | None, info: ValidationInfo) -> float | None:
        if highest is not None and highest < info.data.get("min_log_std", highest):
            raise ValueError("should be at least min_log_std")
        return highest


class CloningTermConfig(Config):
    """Without demonstrations there is no such term."""

    cloning_weight: NonNegative = 0.1  # Weight of the behaviour cloning (BC) loss.
    cloning_fade: Fraction = 0.0  # Share of that weight removed by the end.


class NPGConfig(CloningTermConfig, ActorCriticConfig):
    kl_first: Positive = 0.05  # Initial KL step size (delta).
    kl_last: Positive = 0.005  # Final KL step size.
    cg_steps: Count = 10  # Conjugate gradient iterations.
    damping: Positive = 1e-2  # Added to the Fisher matrix's diagonal.
    fisher_rows: Count | None = 2048  # Samples for the Fisher matrix; null is all.


class DescentConfig(ActorCriticConfig):
    learning_rate: Positive = 5e-4
    anneal: bool = True  # Linear learning rate decay.

    def rate_at(self, progress: float) -> float:
        return self.learning_rate * (1 - progress * self.anneal)


class GradientConfig(DescentConfig):
    optimiser: Literal["adam", "rmsprop"] = "adam"
    epsilon: Positive = 1e-8  # The optimiser's eps.
    epochs: Count = 1
    batch_size: BatchSize | None = None  # null is the whole rollout.
    max_gradient_norm: Positive = 0.5  # Gradient clipping (max_grad_norm).
    # Value loss coefficient (vf_coef); null fits the critic separately.
    value_weight: Positive | None = None


class PPOConfig(CloningTermConfig, GradientConfig):
    epochs: Count = 8
    batch_size: BatchSize | None = 512
    clip: Positive = 0.2  # PPO clip range (epsilon).
    clip_last: NonNegative | None = None  # Final clip range.
    critic: CriticConfig = CriticConfig(steps=100, batch_size=256)

    def clip_at(self, progress: float) -> float:
        last = self.clip if self.clip_last is None else self.clip_last
        return self.clip + progress * (last - self.clip)


class ACKTRConfig(DescentConfig):
    learning_rate: Positive = 0.25
    standardise: bool = False
    value_weight: Positive = 0.5  # Value loss coefficient (vf_coef).
    kl: Positive = 1e-3  # Trust region size (kl_clip).
    damping: Positive = 1e-2  # K-FAC damping.
    momentum: Decay = 0.5
    factor_decay: Decay = 0.99  # Moving-average decay of the Kronecker factors.
    eigen_every: Count = 10  # Updates between eigendecompositions.


class VTraceConfig(DescentConfig):
    learning_rate: Positive = 2e-3
    optimiser: Literal["adam", "rmsprop"] = "adam"
    epsilon: Positive = 1e-5  # The optimiser's eps.
    max_gradient_norm: Positive = 1.0  # Gradient clipping (max_grad_norm).
    value_weight: Positive = 0.5  # Value loss coefficient (baseline cost).
    entropy_weight: NonNegative = 0.01
    standardise: bool = False
    trace_decay: Fraction = 1.0  # V-trace lambda.
    min_log_std: LogStd = -3.0
    max_log_std: LogStd | None = 1.0
    correct: bool = True  # false turns off the V-trace correction.
    rho_limit: Positive = 1.0  # Importance weight clip (rho bar).
    trace_limit: Positive = 1.0  # Trace coefficient clip (c bar).
    critic: CriticConfig = CriticConfig(hidden=[64, 64], activation="tanh", scale=1.0)


class ReconstructionConfig(Config):
    current: NonNegative = 0.0  # Loss weight for decoding the observation.
    next: NonNegative = 0.0  # Loss weight for predicting the next observation.
    hidden: Widths = [64]


class SACConfig(Config):
    discount: Decay = 0.99  # Discount factor (gamma).
    learning_rate: Positive = 3e-4  # For the policy and the temperature.
    critic_learning_rate: Positive = 3e-4
    critic_hidden: Widths = [256, 256]
    mixed_precision: bool = True  # Uses bfloat16 if the CPU supports it.
    target_rate: Annotated[Fraction, Field(gt=0)] = 0.005  # Polyak averaging rate (tau).
    temperature: Positive = 0.2  # Initial entropy coefficient (alpha).
    learn_temperature: bool = True  # Tunes alpha automatically.
    target_entropy: float | None = None  # null is -1 per action dimension.
    deterministic: bool = False  # Drops the entropy term, and explores with `noise`.
    noise: NonNegative = 0.1  # Exploration noise (sigma).
    batch_size: BatchSize = 256
    updates_per_step: Annotated[Positive, Field(le=1000)] = 1.0  # Update-to-data (UTD) ratio.
    warmup_steps: Whole = 5000  # Random steps before the first update (learning_starts).
    buffer_size: Annotated[Count, Field(le=10**8)] = 1_000_000  # Replay buffer capacity.

    def for_run(self, steps: int) -> Self:
        """Leave no more room in the buffer than a run of so many steps can fill."""
        return self.model_copy(update={"buffer_size": min(self.buffer_size, steps)})


class IQLConfig(Config):
    updates: Count = 20_000
    hidden: Widths = [128, 128]  # For the policy and each critic.
    discount: Decay = 0.99  # Discount factor (gamma).
    # Expectile (tau); 0.5 evaluates the logged policy.
    expectile: Annotated[float, Field(gt=0, lt=1)] = 0.7
    inverse_temperature: NonNegative = 3.0  # Advantage weight (beta); 0 is plain cloning.
    learning_rate: Positive = 1e-3  # The policy's rate decays linearly.
    target_rate: Annotated[Fraction, Field(gt=0)] = 0.02  # Polyak averaging rate.
    batch_size: BatchSize = 256


class WarmstartConfig(CloningConfig):
    steps: Whole = 1500  # 0 starts from random weights.
    expert_share: Fraction = 0.3
    expert_input_noise: NonNegative = 0.15
    # Only this share of the logs is cloned: the episodes that are most like the expert.
    best_share: Annotated[Fraction, Field(gt=0)] = 1.0
    log_std: LogStd | None = -1.0  # Initial log sigma for exploration; null keeps the cloned value.


class BaselineConfig(Config):
    hidden: Widths = [64, 64]
    steps: Count = 5000


class BaselinesConfig(Config):
    bc_expert: BaselineConfig = BaselineConfig(steps=3000)
    bc_offline: BaselineConfig = BaselineConfig()
    bc_both: BaselineConfig = BaselineConfig()

    def cloning(self) -> dict[str, CloningConfig]:
        """Return each baseline's full settings, by name."""
        return {
            "bc_expert": CloningConfig(**dict(self.bc_expert), weight_decay=0.3, expert_share=1.0),
            "bc_offline": CloningConfig(**dict(self.bc_offline)),
            "bc_both": CloningConfig(
                **dict(self.bc_both), expert_share=0.3, expert_input_noise=0.15
            ),
        }
