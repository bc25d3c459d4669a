"""Which parts go together. What does not is refused by name, before anything trains."""

from collections.abc import Iterator, Mapping
from typing import get_args

from ...learners.config import SACConfig
from ..spec import Request
from .config import LearnerName

# The observations held at once may have this many numbers. With successors, those take 8 GB.
MAX_NUMBERS = 10**9


def size_conflicts(request: Request, sizes: Mapping[str, int]) -> Iterator[str]:
    """Refuse sizes that take too much memory. `sizes` counts observations by their params keys."""
    for key, rows in sizes.items():
        if rows * request.tasks[0].observation_size > MAX_NUMBERS:
            yield f"{key}: {rows:,} observations exceed the limit of {MAX_NUMBERS:,} numbers"


def _policy_conflicts(request: Request) -> Iterator[str]:
    name, config, task = request.learner, request.config, request.tasks[0]
    policy, decodes = config.policy, config.reconstruction.current or config.reconstruction.next
    features = {
        "a GRU (policy.memory)": (policy.memory, ("acktr", "sac")),
        "gSDE (policy.gsde_steps)": (policy.gsde_steps, ("acktr", "sac", "vtrace")),
        "reconstruction losses (reconstruction)": (decodes, ("npg", "acktr", "sac", "vtrace")),
        "an encoder (policy.features)": (policy.features and not task.image_shape, ("sac",)),
        "normalise_rewards": (config.normalise_rewards, ("sac",)),
        f"the discrete actions of {task.name}": (task.is_discrete, ("sac",)),
        f"the pictures of {task.name}": (task.image_shape, ("sac",)),
    }
    for feature, (is_used, refusers) in features.items():
        if is_used and name in refusers:
            yield f"{name} does not work with {feature}; ppo does"
    if policy.gsde_steps and task.is_discrete:
        yield f"policy.gsde_steps: gSDE needs continuous actions, and {task.name}'s are discrete"
    if config.delivery.sample and not task.is_discrete:
        yield f"delivery.sample: needs discrete actions, and {task.name}'s are continuous"
    if policy.encoder != "mlp" and not task.image_shape:
        yield f"policy.encoder: {policy.encoder} needs pictures, and {task.name} shows vectors"
    if not policy.features and (policy.encoder != "mlp" or (decodes and not policy.memory)):
        yield "policy.features: should be above 0 for this encoder, or for reconstruction"


def learning_conflicts(request: Request) -> Iterator[str]:
    name, config, task = request.learner, request.config, request.tasks[0]
    # A config inherits sections for learners that its method cannot run.
    unread = set(get_args(LearnerName)) - set(request.method.learners)
    for section in sorted(unread & set(request.given)):
        yield f"{section}: {request.method.name} has no such learner"
    yield from _policy_conflicts(request)
    yield from size_conflicts(request, {"envs x rollout_steps": config.rollout_size})
    if isinstance(rule := getattr(config, name), SACConfig):
        held = min(rule.buffer_size, config.total_steps)
        yield from size_conflicts(request, {"sac.buffer_size": held})
        if config.total_steps <= rule.warmup_steps:
            yield f"steps: should be above sac.warmup_steps, which is {rule.warmup_steps}"
        if config.normalise_observations and rule.warmup_steps < 2:
            yield "normalise_observations: sac takes the statistics from sac.warmup_steps"
        return
    if config.rollouts < 2 and config.normalise_observations:
        yield f"steps: should be above envs x rollout_steps, which is {config.rollout_size}"
    if rule.critic.kind == "q" and not task.is_discrete:
        yield f"{name}.critic.kind: q needs discrete actions, and {task.name}'s are continuous"
    if rule.sequence_length and config.rollout_steps % rule.sequence_length:
        yield f"{name}.sequence_length: should divide rollout_steps ({config.rollout_steps})"


def vector_conflicts(request: Request) -> Iterator[str]:
    """List the conflicts of a method that takes no pictures."""
    if (task := request.tasks[0]).image_shape:
        yield f"{request.method.name} needs vector observations, and {task.name} shows pictures"
    yield from learning_conflicts(request)
