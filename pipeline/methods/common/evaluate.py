"""Measure the final policy beside its baselines, from start states that training never met."""

from typing import Any

from ...core.files import read_record
from ...core.protocols import Policy
from ...core.task import Task
from ...envs.play import RandomPolicy, play_in_batches
from ...evaluation.returns import Returns, score
from ...nets.stored_actors import read_actor
from ...project import layout
from ...project.console import with_progress
from ..stage import Stage
from .config import FinalEvaluationConfig
from .prepared_task import task_of, task_prepared_for


def _stored_baselines(stage: Stage) -> dict[str, Policy]:
    """Load the policies that the settings list. An expert without actions has no clones."""
    paths = [stage.root / x for x in stage.settings.get("baselines", ())]
    return {path.stem: read_actor(path) for path in paths if path.exists()}


def measure(stage: Stage, task: Task, **baselines: Policy) -> dict[str, Any]:
    """Measure the policy's greedy and sampled actions, the baselines and random actions."""
    config = stage.config("evaluation", FinalEvaluationConfig)
    policy, results = read_actor(stage.outputs.policy), {}
    players: dict[str, Policy] = {"greedy": policy, "sampled": policy, **baselines}
    players |= _stored_baselines(stage) | {"random": RandomPolicy(task)}
    for name in with_progress("evaluate", players, len(players), "policy"):
        seed, sampled = stage.seed("starts"), name in ("sampled", "random")
        batches = play_in_batches(
            task, players[name], config.episodes, seed, sampled, stage.threads
        )
        results[name] = Returns.measure(batches, stage.remember, f"{task.name}/{name}")
    results = {"policy": results["sampled" if policy.samples else "greedy"], **results}
    metrics = {
        "return": {name: x.mean for name, x in results.items()},
        "standard_error": {name: x.standard_error for name, x in results.items()},
        "length": {name: x.length for name, x in results.items()},
        "env_steps": stage.settings.get("env_steps"),
        "samples": int(policy.samples),
    }
    if (bar := config.solved_above) is not None:
        metrics["solved"] = {name: x.share_above(bar) for name, x in results.items()}
    if any(x.success_rate is not None for x in results.values()):
        metrics["success_rate"] = {name: x.success_rate or 0.0 for name, x in results.items()}
    return metrics


def _with_scores(stage: Stage, metrics: dict[str, Any], shown: float | None) -> dict[str, Any]:
    """Score random actions 0 and the expert 1. `shown` is the demonstrations' mean return."""
    given = stage.settings["expert_return"]
    expert = shown if given is None else given
    returns = metrics["return"] | {"expert": expert}
    scores = {name: score(x, returns["random"], expert) for name, x in returns.items()}
    return {"score": scores, **metrics, "return": returns}


def evaluate(stage: Stage, **more_metrics: object) -> None:
    """Evaluate a method that learns on the simulator. With demonstrations, it also gets scores."""
    metrics = measure(stage, task_of(stage)) | more_metrics
    if "expert_return" in stage.settings:
        shown = read_record(stage.outputs.expert_summary)["mean_return"]
        metrics = _with_scores(stage, metrics, shown)
    stage.write_metrics(stage.outputs.metrics, metrics)


def evaluate_offline(stage: Stage, **baselines: Policy) -> None:
    """Evaluate a method that learns from the main pipeline's data, which may have no simulator."""
    task, data = task_prepared_for(stage), read_record(stage.root / layout.DATA_SUMMARY)
    metrics: dict[str, Any] = {"return": {}, "env_steps": 0}
    if task.has_simulator:
        metrics = measure(stage, task, **baselines)
        metrics["return"]["offline"] = data["offline"]["mean_return"]
        shown = None if data.get("expert_is_logs") else data["expert"]["mean_return"]
        if shown is not None or stage.settings["expert_return"] is not None:
            metrics = _with_scores(stage, metrics, shown)
    stage.write_metrics(stage.outputs.metrics, metrics)
