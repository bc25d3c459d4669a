"""Measure the delivered policy and the baselines in the real simulator."""

from pipeline.core.files import read_record
from pipeline.core.protocols import Policy
from pipeline.envs.play import RandomPolicy, play
from pipeline.envs.tasks import TASKS
from pipeline.evaluation.config import EvaluateConfig
from pipeline.evaluation.returns import Returns, score
from pipeline.nets.policy import GaussianPolicy
from pipeline.runtime import layout
from pipeline.runtime.console import with_progress
from pipeline.runtime.stage import Stage, run_stage


def main(stage: Stage) -> None:
    task, config = TASKS[stage.settings["task"]], stage.config("evaluate", EvaluateConfig)
    paths = {"milo": layout.POLICY} | {p.stem: p for p in sorted(layout.BASELINES.glob("bc_*"))}
    policies = {name: GaussianPolicy.load(path) for name, path in paths.items()}

    def measure(policy: Policy, sampled: bool) -> Returns:
        episodes = play(task, policy, config.episodes, stage.seed("starts"), sampled, stage.threads)
        return Returns.of(episodes)

    runs = [(name, sampled) for name in policies for sampled in (False, True)]
    measured = {
        (name, sampled): measure(policies[name], sampled)
        for name, sampled in with_progress("evaluate", runs, len(runs), "policy")
    }
    data, given = read_record(layout.DATA_SUMMARY), config.expert_return
    random = measure(RandomPolicy(task), sampled=True).mean
    expert = data["expert"]["mean_return"] if given is None else given

    returns = {name: measured[name, False].mean for name in policies}
    returns |= {"offline": data["offline"]["mean_return"], "expert": expert, "random": random}
    metrics = {
        "score": {name: score(value, random, expert) for name, value in returns.items()},
        "return": returns,
        "standard_error": {name: measured[name, False].standard_error for name in policies},
        "length": {name: measured[name, False].length for name in policies},
        "sampled_return": {name: measured[name, True].mean for name in policies},
    }
    stage.write_metrics(layout.METRICS, metrics)


if __name__ == "__main__":
    run_stage("evaluate", main)
