"""Measure the delivered policy and the baselines in the real simulator, or else in the model."""

from typing import Any

from pipeline.core.files import read_record
from pipeline.core.task import Task
from pipeline.core.types import Metrics
from pipeline.dynamics.config import ImaginationConfig
from pipeline.envs.play import RandomPolicy, play_in_batches
from pipeline.evaluation.config import EvaluateConfig
from pipeline.evaluation.imagined import DIAGNOSTICS, imagine
from pipeline.evaluation.labels import LABELS, POLICIES
from pipeline.evaluation.returns import Returns, score
from pipeline.nets.policy import NetPolicy, read_policy
from pipeline.rewards.config import RewardConfig
from pipeline.runtime import layout
from pipeline.runtime.console import with_progress
from pipeline.runtime.prepared_task import load_task
from pipeline.runtime.stage import Stage, run_stage
from stages.imagination import Imagination


def real_metrics(stage: Stage, task: Task, policies: dict[str, NetPolicy]) -> dict[str, Any]:
    count = stage.config("evaluate", EvaluateConfig).episodes

    def measure(name: str, sampled: bool) -> Returns:
        policy = policies.get(name) or RandomPolicy(task)
        batches = play_in_batches(task, policy, count, stage.seed("starts"), sampled, stage.threads)
        return Returns.measure(batches, stage.remember, f"{name}/{sampled}")

    runs = [(name, sampled) for name in policies for sampled in (False, True)]
    measured = {
        (name, sampled): measure(name, sampled)
        for name, sampled in with_progress("evaluate", runs, len(runs), "policy")
    }
    random = measure("random", sampled=True).mean
    return {
        "return": {name: measured[name, False].mean for name in policies} | {"random": random},
        "standard_error": {name: measured[name, False].standard_error for name in policies},
        "length": {name: measured[name, False].length for name in policies},
        "sampled_return": {name: measured[name, True].mean for name in policies},
    }


def imagined_metrics(stage: Stage, task: Task, policies: dict[str, NetPolicy]) -> dict[str, Any]:
    world, config = Imagination(task, "cpu"), ImaginationConfig(expert_starts=0.0)
    # The same yardstick for every experiment on this data, whatever reward it trained with.
    reward = RewardConfig(input="sa" if world.expert.has_actions else "s")
    space = world.space(reward, stage.weights_generator("features"))
    steps = min(config.horizon, task.horizon)

    def measure(name: str) -> Metrics:
        env = world.env(config, stage.weights_generator("starts"))
        return stage.remember(name, lambda: imagine(env, policies[name], space, steps))

    names = with_progress("evaluate in the model", policies, len(policies), "policy")
    measured = {name: measure(name) for name in names}
    imagined = {key: {name: measured[name][key] for name in policies} for key in DIAGNOSTICS}
    return {
        "return": {},
        "standard_error": {},
        "length": {},
        "sampled_return": {},
        "imagined": imagined,
    }


def main(stage: Stage) -> None:
    task, config = load_task(stage.settings), stage.config("evaluate", EvaluateConfig)
    paths = {name: layout.policy_path(name) for name in POLICIES}
    policies = {
        name: read_policy(path) for name, path in paths.items() if name == "milo" or path.exists()
    }
    metrics = (real_metrics if task.has_simulator else imagined_metrics)(stage, task, policies)

    data, given = read_record(layout.DATA_SUMMARY), config.expert_return
    returns = dict.fromkeys(LABELS) | metrics.pop("return")
    returns["offline"] = data["offline"]["mean_return"]
    returns["expert"] = data["expert"]["mean_return"] if given is None else given
    scores = {name: score(x, returns["random"], returns["expert"]) for name, x in returns.items()}
    stage.write_metrics(layout.METRICS, {"score": scores, "return": returns, **metrics})


if __name__ == "__main__":
    run_stage("evaluate", main)
