"""Measure the final policy beside random actions, from start states that training never met."""

from collections.abc import Callable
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
from .config import EvaluationConfig
from .prepared_task import task_prepared_for
from .stage_task import task_of


def measure(stage: Stage, **baselines: Policy) -> dict[str, Any]:
    return measure_on(stage, task_of(stage), baselines)


def measure_on(stage: Stage, task: Task, baselines: dict[str, Policy]) -> dict[str, Any]:
    config = stage.config("evaluation", EvaluationConfig)
    policy, results = read_actor(stage.outputs.policy), {}
    players: dict[str, Policy] = {"greedy": policy, "sampled": policy, **baselines}
    players["random"] = RandomPolicy(task)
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


def with_scores(
    stage: Stage, metrics: dict[str, Any], summary: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Add scores, on which random actions get 0 and the demonstrations get 1."""
    given, summary = (
        stage.settings["expert_return"],
        summary or read_record(stage.outputs.expert_summary),
    )
    expert = summary["mean_return"] if given is None else given
    returns = metrics["return"] | {"expert": expert}
    scores = {name: score(x, returns["random"], expert) for name, x in returns.items()}
    return {"score": scores, **metrics, "return": returns}


def evaluate(stage: Stage) -> None:
    stage.write_metrics(stage.outputs.metrics, measure(stage))


def evaluate_offline(stage: Stage, baselines: Callable[[Task], dict[str, Policy]]) -> None:
    """Evaluate a method that learns from the main pipeline's data, which may have no simulator."""
    task, data = task_prepared_for(stage), read_record(stage.root / layout.DATA_SUMMARY)
    metrics: dict[str, Any] = {"return": {}, "env_steps": 0}
    if task.has_simulator:
        metrics = measure_on(stage, task, baselines(task))
        metrics["return"]["offline"] = data["offline"]["mean_return"]
        has_scale = not data.get("expert_is_logs") and data["expert"]["mean_return"] is not None
        if has_scale or stage.settings["expert_return"] is not None:
            metrics = with_scores(stage, metrics, data["expert"])
    stage.write_metrics(stage.outputs.metrics, metrics)
