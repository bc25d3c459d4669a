"""Measure the final policy beside random actions, from start states that training never met."""

import sys

from pipeline.core.protocols import Policy
from pipeline.envs.play import RandomPolicy, play_in_batches
from pipeline.evaluation.returns import Returns
from pipeline.methods.online_config import OnlineConfig
from pipeline.nets.stored_actors import read_actor
from pipeline.runtime.console import with_progress
from pipeline.runtime.stage import Stage
from stages.online.settings import run_online_stage, task_of


def main(stage: Stage) -> None:
    task, config = task_of(stage), stage.config("online", OnlineConfig)
    policy, evaluation = read_actor(stage.outputs.policy), config.evaluation
    players: dict[str, Policy] = {"policy": policy, "sampled": policy, "random": RandomPolicy(task)}
    results = {}
    for name in with_progress("evaluate", players, len(players), "policy"):
        count, seed, sampled = evaluation.episodes, stage.seed("starts"), name != "policy"
        batches = play_in_batches(task, players[name], count, seed, sampled, stage.threads)
        results[name] = Returns.measure(batches, stage.remember, name)
    metrics: dict[str, object] = {
        "return": {name: x.mean for name, x in results.items()},
        "standard_error": {name: x.standard_error for name, x in results.items()},
        "length": {name: x.length for name, x in results.items()},
        "env_steps": config.total_steps,
    }
    if (bar := evaluation.solved_above) is not None:
        metrics["solved"] = {name: x.share_above(bar) for name, x in results.items()}
    stage.write_metrics(stage.outputs.metrics, metrics)


if __name__ == "__main__":
    run_online_stage("evaluate", main, sys.argv[1])
