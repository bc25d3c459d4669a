"""BCO (Torabi et al., 2018), ABCO (Monteiro et al., 2020) and IUPE (Gavenski et al., 2020).

One loop: play, fit inverse dynamics, label the expert's states, clone. Settings tell them apart.
"""

import math
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from ...core.errors import UnderstudyError
from ...core.files import read_record
from ...core.seeds import random_rows, random_subset, weights_generator
from ...core.state import Stateful, Training
from ...core.task import Task
from ...core.types import Demonstrations, Metrics, Transitions
from ...datasets.store import read_batch
from ...envs.play import RandomPolicy
from ...envs.player import RewardFreePlayer
from ...nets.backbone import Backbone
from ...nets.fit import Fit
from ...nets.inverse import InverseModel
from ...nets.normaliser import Normaliser
from ...nets.optimisers import AdamW
from ...nets.policy import NetPolicy, policy_for
from ...nets.weights import copy_weights
from ...project.console import say
from ..common.prepared_task import task_of
from ..stage import Stage
from .config import NetConfig, ObservationConfig
from .success import Judge

_SPREAD_ROWS = 1024


def _trunk(task: Task, config: NetConfig) -> dict[str, Any]:
    trunk = config.model_dump(include={"encoder", "channels", "features", "attention"})
    trunk |= {"backbone": config.backbone} if config.encoder == "timm" else {}
    return trunk | {"image_shape": list(task.image_shape)}


def _moves(steps: Transitions | Demonstrations) -> Tensor:
    return (steps.observations != steps.next_observations).any(1)


def _fit_to_pictures(normaliser: Normaliser, rows: Tensor, config: NetConfig) -> None:
    """Without the still background, what moves is learned far sooner. timm has its own centring."""
    if config.encoder == "timm":
        normaliser.scale.fill_(255)
    else:
        normaliser.centre.copy_(rows.mean(0))
        normaliser.scale.fill_(max(1.0, float(rows.var(0).mean().sqrt())))


def draw_mixture(
    random: Transitions, own: Transitions, share: float, count: int, generator: torch.Generator
) -> Transitions:
    """Draw `count` steps, of which `share` are the policy's `own` and the rest random."""
    from_own = round(share * count)
    sources = ((random, count - from_own), (own, from_own))
    return Transitions.concatenate([x[random_rows(len(x), (n,), generator)] for x, n in sources])


class _Trainer(Stateful):
    """Go on training one network from each iteration to the next, at a falling rate."""

    state_fields = ("_module", "_optimiser")

    def __init__(self, module: nn.Module, config: NetConfig):
        self._module, self._config = module, config
        for part in module.modules():
            if isinstance(part, Backbone) and config.pretrained:
                part.load_pretrained()
        self._optimiser = AdamW(module.parameters(), weight_decay=config.weight_decay, fused=True)

    def learn(self, loss: Callable[[int], Tensor], iteration: int) -> float:
        """`loss` is given a minibatch's size, and returns the loss of a new one."""
        config = self._config
        self._optimiser.param_groups[0]["lr"] = config.learning_rate * config.decay**iteration
        steps = config.steps if iteration else config.first_steps
        *_, last = Fit(self._module, self._optimiser, lambda: loss(config.batch_size), steps)
        return last["train_loss"]


class ObservationTraining(Training):
    """Its `step` counts iterations. `kept` has the weights after the first and the best one."""

    state_fields = (
        *("_inverse_trainer", "_policy_trainer", "_player", "_generator"),
        *("_iteration", "_best_progress", "kept"),
    )

    def __init__(
        self,
        task: Task,
        player: RewardFreePlayer,
        expert: Demonstrations,
        expert_length: float,
        expert_ends: bool,
        config: ObservationConfig,
        generator: torch.Generator,
    ):
        self._player, self._expert, self._config = player, expert, config
        self._generator, weights = generator, weights_generator(generator)
        self.inverse = InverseModel(
            task.record(), config.inverse.hidden, weights, _trunk(task, config.inverse)
        ).to(generator.device)
        self.policy: NetPolicy = policy_for(
            task, config.policy.hidden, weights, trunk=_trunk(task, config.policy)
        ).to(generator.device)
        self._inverse_trainer = _Trainer(self.inverse, config.inverse)
        self._policy_trainer = _Trainer(self.policy, config.policy)

        random = player.play(RandomPolicy(task), config.random_episodes, "random", sampled=True)
        self.judge = Judge(config.success, expert, expert_length, expert_ends, random, generator)
        if sum(map(len, random)) < 2:
            raise UnderstudyError("random_episodes: they took one step, and more are needed")
        self._random = self._split(random)
        self._set_normalisers(task)
        self._iteration, self._best_progress = 0, -math.inf
        self.kept: dict[str, dict[str, Tensor]] = {}

    def _set_normalisers(self, task: Task) -> None:
        of_pairs, of_states = self.inverse.head.normaliser, self.policy.normaliser
        if task.image_shape:
            both = (self._random[0], self._expert)
            pairs = torch.cat([self.inverse.pairs(steps[:_SPREAD_ROWS]) for steps in both])
            _fit_to_pictures(of_pairs, pairs, self._config.inverse)
            _fit_to_pictures(of_states, pairs[:, : task.observation_size], self._config.policy)
            return
        of_pairs.blend(self.inverse.pairs(self._random[0]), weight=1)
        of_pairs.blend(self.inverse.pairs(self._expert), weight=0.5)
        of_states.blend(self._expert.observations, weight=1)

    def _split(self, episodes: list[Transitions]) -> tuple[Transitions, Transitions]:
        """Split the steps for training and holdout. A lone step serves as both."""
        steps = Transitions.concatenate(episodes)
        # Steps that change nothing have many causes, and that noise drowns what the expert does.
        if _moves(self._expert).all() and (moves := _moves(steps)).any():
            steps = steps[moves]
        order = random_subset(len(steps), len(steps), self._generator)
        held = math.ceil(self._config.holdout * len(steps))
        return steps[order[held % len(steps) :]], steps[order[:held]]

    def _practise(self) -> tuple[list[Transitions], float, Metrics]:
        """Play episodes for the inverse model, and return them with their share of its data."""
        config, name = self._config, f"iteration {self._iteration}"
        episodes = self._player.play(self.policy, config.episodes, name, config.sample)
        successes = list(filter(self.judge.succeeded, episodes))
        rate = len(successes) / len(episodes)
        metrics = {"successes": rate, "return": self._player.logged_return}
        return (successes, rate, metrics) if config.resample else (episodes, 1.0, metrics)

    def _fit_inverse(self) -> Metrics:
        episodes, share, metrics = self._practise() if self._iteration else ([], 0.0, {})
        own = self._split(episodes) if episodes else self._random

        def draw(part: int, count: int) -> Transitions:
            return draw_mixture(self._random[part], own[part], share, count, self._generator)

        loss = self._inverse_trainer.learn(lambda n: self.inverse.loss(draw(0, n)), self._iteration)
        return metrics | {"inverse_loss": loss} | self.inverse.validate(draw(1, len(own[1])))

    def _fit_policy(self) -> Metrics:
        policy, generator, states = self.policy, self._generator, self._expert.observations
        labels = self.inverse.label(self._expert, generator if self._config.sample else None)

        def draw(count: int) -> tuple[Tensor, Tensor]:
            rows = random_rows(len(labels), (count,), generator)
            return policy.outputs(states[rows]), labels[rows]

        loss = self._policy_trainer.learn(lambda n: policy.robust_loss(*draw(n)), self._iteration)
        with torch.no_grad():
            policy.match_spread(*draw(_SPREAD_ROWS))
        return {"policy_loss": loss}

    def _try_out(self) -> Metrics:
        """Judge the policy from the same starts each time. In a tie, the later one is kept."""
        count = self._config.success.trial_episodes
        trial = self._player.play(self.policy, count, "trial", sampled=False)
        progress = fmean(map(self.judge.progress, trial))
        if not self._iteration:
            self.kept["first"] = copy_weights(self.policy)
        if progress >= self._best_progress:
            self._best_progress = progress
            self.kept |= {"best": copy_weights(self.policy), "inverse": copy_weights(self.inverse)}
        return {"progress": progress, "real_return": self._player.logged_return}

    def steps(self) -> Iterator[Metrics]:
        while self._iteration < self._config.iterations:
            metrics = self._fit_inverse() | self._fit_policy() | self._try_out()
            self._iteration += 1
            yield {"step": self._iteration, "env_steps": self._player.steps, **metrics}


def train(stage: Stage) -> None:
    task, config, outputs = task_of(stage), stage.config("online", ObservationConfig), stage.outputs
    summary = read_record(outputs.expert_summary)
    training = ObservationTraining(
        task,
        RewardFreePlayer(task, stage.seed("envs"), stage.device, stage.threads),
        read_batch(outputs.expert, Demonstrations, stage.device),
        summary["steps"] / summary["episodes"],
        summary["ends"],
        config,
        stage.generator("learning"),
    )
    say(f"success.rule: episodes are judged by `{training.judge.rule}`")
    stage.train("train", training, config.iterations)
    training.policy.save(outputs.policy.with_stem("last"))
    for name, module, path in (
        ("first", training.policy, outputs.policy.with_stem("first")),
        ("best", training.policy, outputs.policy),
        ("inverse", training.inverse, outputs.policy.with_stem("inverse")),
    ):
        module.load_state_dict(training.kept[name])
        module.save(path)
