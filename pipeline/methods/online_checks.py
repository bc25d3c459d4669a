"""Which parts go together. What does not is refused by name, before anything trains."""

from collections.abc import Iterator

from ..core.errors import UnderstudyError
from ..core.task import Task
from .online_config import LearningConfig, OnlineConfig
from .preferences_config import PreferencesConfig

# In the observations that are held at once. With their successors, these take 8 GB.
MAX_NUMBERS = 10**9
_FIRST_MODEL_STEPS = 10


def _schedule_conflicts(config: PreferencesConfig, task: Task) -> Iterator[str]:
    queries, last = config.queries, config.rollouts - 1
    if last < config.pretraining_rollouts:
        first = config.pretraining_rollouts * config.rollout_size
        yield f"steps: should be above pretraining.steps in whole rollouts, which is {first}"
    elif last * config.rollout_steps < min(queries.segment_length, task.horizon):
        yield "queries.segment_length: no environment takes that many steps before the last round"
    elif (due := config.queries_due(last)) < queries.budget:
        yield f"queries.every: the run would end after {due} of {queries.budget} queries"
    if queries.scheme.startswith("disagreement") and config.reward_model.members < 2:
        yield f"reward_model.members: the scheme {queries.scheme} needs at least 2"


def _conflicts(name: str, config: LearningConfig, task: Task) -> Iterator[str]:
    policy, rule = config.policy, getattr(config, name)
    decodes = config.reconstruction.current or config.reconstruction.next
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
    if policy.encoder != "mlp" and not task.image_shape:
        yield f"policy.encoder: {policy.encoder} needs pictures, and {task.name} shows vectors"
    if not policy.features and (policy.encoder != "mlp" or (decodes and not policy.memory)):
        yield "policy.features: should be above 0 for this encoder, or for reconstruction"
    graded = config.grades.steps if isinstance(config, OnlineConfig) else 0
    if task.image_shape and config.family not in ("online", "impala"):
        yield f"{config.family} needs vector observations, and {task.name} shows pictures"
    if graded and task.image_shape:
        yield "grades.steps: should be 0, since graded data sets hold no pictures"

    sizes = {"envs x rollout_steps": config.rollout_size, "grades.steps": graded}
    if graded:
        sizes["steps / evaluation.snapshots"] = config.total_steps // config.evaluation.snapshots
    if name == "sac":
        sizes["sac.buffer_size"] = min(rule.buffer_size, config.total_steps)
    if isinstance(config, PreferencesConfig):
        queries, pair = config.queries, 2 * min(config.queries.segment_length, task.horizon)
        largest = max(config.queries_due(config.pretraining_rollouts + 1), queries.per_round)
        sizes["queries.budget"] = queries.budget * pair
        sizes["queries.pool_factor"] = queries.pool_factor * largest * pair
        sizes["queries.kept_steps"] = config.kept_steps * config.envs
        yield from _schedule_conflicts(config, task)
    for key, rows in sizes.items():
        if rows * task.observation_size > MAX_NUMBERS:
            yield f"{key}: {rows:,} observations exceed the limit of {MAX_NUMBERS:,} numbers"
    if name == "sac":
        if config.total_steps <= rule.warmup_steps:
            yield f"steps: should be above sac.warmup_steps, which is {rule.warmup_steps}"
        if (
            config.family == "mbpo"
            and min(rule.warmup_steps, rule.buffer_size) < _FIRST_MODEL_STEPS
        ):
            yield f"sac.warmup_steps, sac.buffer_size: the model needs {_FIRST_MODEL_STEPS} steps"
        if config.normalise_observations and rule.warmup_steps < 2:
            yield "normalise_observations: sac takes the statistics from sac.warmup_steps"
        return
    if config.rollouts < 2 and config.normalise_observations:
        yield f"steps: should be above envs x rollout_steps, which is {config.rollout_size}"
    if rule.critic.kind == "q" and not task.is_discrete:
        yield f"{name}.critic.kind: q needs discrete actions, and {task.name}'s are continuous"
    if rule.sequence_length and config.rollout_steps % rule.sequence_length:
        yield f"{name}.sequence_length: should divide rollout_steps ({config.rollout_steps})"


def check_combination(name: str, config: LearningConfig, task: Task) -> None:
    if conflicts := list(_conflicts(name, config, task)):
        raise UnderstudyError("\n".join(conflicts))
