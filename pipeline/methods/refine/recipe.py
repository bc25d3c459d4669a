"""One round: judge the trials, teach them to the model, and optimise the policy further."""

from dataclasses import asdict
from typing import Any

from torch import Tensor

from ...core.files import copy_file, write_record
from ...core.task import Task
from ...core.types import Transitions, thinned
from ...datasets.store import read_batch, write_tensors
from ...dynamics.config import EnsembleConfig
from ...dynamics.coverage import disagreements, threshold_at
from ...dynamics.errors import lasting_errors
from ...dynamics.stored_ensembles import read_ensemble
from ...dynamics.training import train_ensemble
from ...evaluation import trials as evidence
from ...nets.policy import NetPolicy, read_policy
from ...rewards.config import RewardConfig
from ...rewards.imitation import ImitationReward
from ..milo.config import OptimizeConfig
from ..milo.imagination import Imagination
from ..milo.recipe import Milo
from ..stage import Stage
from .config import RefineConfig
from .files import Round
from .offline_run import world_of
from .recordings import episodes_of, policy_behind

_THRESHOLD_ROWS = 20_000
_CRITIC_ITERATIONS = 6


def _teach_model(
    stage: Stage, world: Imagination, trials: Transitions, config: RefineConfig
) -> None:
    """No weights are kept by the logs' holdout, which would prefer the model as it was."""
    usual = stage.config("ensemble", EnsembleConfig)
    held_out, model = world.model.config.get("held_out", 0), world.model.reunited()
    changes = {
        "steps": config.model_steps,
        "learning_rate": config.learning_rate,
        "members": world.model.members,
    }
    training = train_ensemble(
        model,
        world.offline,
        None,
        usual.model_copy(update=changes),
        stage.generator(f"batches/{len(trials)}"),
        world.expert.whole_steps(),
        (trials, config.trial_share),
    )
    stage.train("ensemble", training, config.model_steps)
    world.model = model.hold_out(held_out)
    sample = (
        world.offline[:_THRESHOLD_ROWS]
        if model.history.steps
        else thinned(world.offline, _THRESHOLD_ROWS)
    )
    world.threshold = threshold_at(
        disagreements(world.model, sample), stage.settings["threshold"]["quantile"]
    )


def _optimise(
    stage: Stage,
    task: Task,
    world: Imagination,
    start: NetPolicy,
    trials: Transitions,
    drifts: Tensor,
    config: RefineConfig,
) -> NetPolicy:
    usual, generator = (
        stage.config("optimize", OptimizeConfig),
        stage.generator(f"learning/{len(trials)}"),
    )
    reward_config = stage.config("reward", RewardConfig)
    env = world.env(usual.imagination, generator, (trials, config.trial_starts))
    env.drifts = drifts
    reward = ImitationReward(world.space(reward_config, generator), reward_config)

    def settings(iterations: int, first: float, last: float) -> OptimizeConfig:
        # Its cloning term has faded already, as far as it is meant to.
        weight = usual.npg.cloning_weight * (1 - usual.npg.cloning_fade)
        steps = {"kl_first": first, "kl_last": last, "cloning_weight": weight, "cloning_fade": 0.0}
        changes = {
            "learner": "npg",
            "npg": usual.npg.model_copy(update=steps),
            "iterations": iterations,
        }
        return usual.model_copy(
            update=changes | {"averaging": min(usual.averaging, 1 - 4 / max(iterations, 4))}
        )

    # The critic is new, so the policy waits for it.
    waiting = min(_CRITIC_ITERATIONS, config.iterations)
    first = Milo(task, start, env, reward, world.expert, settings(waiting, 1e-9, 1e-9), generator)
    stage.follow("critic", first, waiting)
    milo = Milo(
        task,
        start,
        env,
        reward,
        world.expert,
        settings(config.iterations, config.kl_first, config.kl_last),
        generator,
    )
    milo.learner.critic.load_state_dict(first.learner.critic.state_dict())
    stage.train("optimize", milo, config.iterations)
    return milo.policy


def refine_round(stage: Stage) -> None:
    this, config = Round(stage.root, stage.settings["round"]), stage.config("refine", RefineConfig)
    parent = this.other(stage.settings["parent"])
    before: dict[str, Any] = parent.record()
    task, world, measures = world_of(this.other(before["offline"]), stage.settings, stage.device)
    trials = new = read_batch(this.new_trials, Transitions, stage.device)
    if before["number"]:
        world.model = read_ensemble(parent.outputs.ensemble, stage.device)
        trials = Transitions.concatenate(
            [read_batch(parent.trials, Transitions, stage.device), new]
        )
    policies = {
        name: read_policy(parent.candidate(name), stage.device) for name in before["expected"]
    }
    number, expected = before["number"] + 1, before["expected"]
    episodes = before["episodes"] + [
        {"round": number, "policy": policy_behind(x, policies, task), **measures.of(x)}
        for x in episodes_of(new)
    ]

    drifts = config.drift * lasting_errors(world.model, new)  # Before it has seen them.
    _teach_model(stage, world, trials, config)
    newest = f"round_{number}"
    start = policies[evidence.best_start(before | {"episodes": episodes})]
    policies[newest] = _optimise(stage, task, world, start, trials, drifts, config)
    record = before | {
        "number": number,
        "threshold": world.threshold,
        "newest": newest,
        "expected": expected | {newest: measures.expected(policies[newest])},
        "episodes": episodes,
    }
    verdict = evidence.judge(record)
    record |= {"delivered": verdict.delivered, "parent": parent.name}

    for name in expected:
        copy_file(parent.candidate(name), this.candidate(name))
    policies[newest].save(this.candidate(newest))
    copy_file(this.candidate(verdict.delivered), this.outputs.policy)
    verdict.save_beside(this.outputs.policy)
    world.model.save(this.outputs.ensemble)
    write_tensors(this.trials, trials)
    stage.write_metrics(
        this.outputs.metrics, evidence.metrics(record) | {"verdict": asdict(verdict)}
    )
    write_record(this.record_file, record)
