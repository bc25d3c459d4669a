"""Play policies in the members that they were not trained in, and gather the evidence."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ..core.seeds import make_generator
from ..core.types import Metrics, Transitions, thinned
from ..dynamics.ensemble import Ensemble
from ..dynamics.errors import one_step_error
from ..evaluation.labels import OPTIMISED
from ..nets.actor import Actor
from ..rewards.space import MatchingSpace
from .config import GradientsConfig
from .model import draw_starts, feedback_of, longest_replay, replay
from .objectives.aims import Columns
from .objectives.likeness import ExpertStates
from .objectives.objective import FAILURE_COST
from .problem import Problem
from .scoring import Scorer
from .simulator import Respond, Rollout, Simulator, greedy

_EPISODES, _LONGEST, _VARIED_EPISODES, _LONGEST_VARIED = 32, 2000, 128, 500
_REPLAYED_STEPS, _REPLAYS, _FEATURES_EVERY = 20, 256, 7
_RANGE_ROWS, _OFTEN = 20_000, 0.1


def _mean(values: Tensor, mask: Tensor) -> float:
    return float(values[mask].float().mean())


class Judge:
    """Every policy meets the same starts, inputs and noise. `space` compares it with the expert."""

    def __init__(
        self,
        problem: Problem,
        model: Ensemble,
        threshold: float,
        variation: GradientsConfig,
        seed: int,
        space: MatchingSpace | None = None,
        is_averaged: bool = False,
    ):
        self._is_averaged = is_averaged
        self._problem, self._model, self._threshold = problem, model, threshold
        self._variation, self._seed, self.space = variation, seed, space
        self._generator = make_generator(seed, "judge", problem.logs.actions.device)
        self._logged = self._simulator(problem.controlled)
        self.steps = min(problem.task.horizon, _LONGEST)

    def _simulator(self, recorded: Transitions) -> Simulator:
        model, problem = self._model, self._problem
        net = model.held_out_net if model.config.get("held_out", 0) > 1 else model.reunited().net
        parts = recorded, self._generator, problem.aims.set_points, self._threshold, net
        return Simulator(model, problem.task, *parts, problem.ranges, self._is_averaged)

    @torch.no_grad()
    def _play(
        self, policy: Actor, simulator: Simulator, is_varied: bool = False
    ) -> tuple[Rollout, Tensor]:
        """Roll a policy out. Also return the recorded rows at which its episodes began."""
        self._generator.manual_seed(self._seed)
        count, steps = (_VARIED_EPISODES, _LONGEST_VARIED) if is_varied else (_EPISODES, _LONGEST)
        rows = simulator.draw_rows(count, 1.0)
        episodes = simulator.reset(rows, policy.memory)
        episodes = simulator.varied(episodes, self._variation) if is_varied else episodes
        return simulator.rollout(greedy(policy), episodes, min(steps, self.steps))[0], rows

    def play(self, policy: Actor) -> Rollout:
        """Play a policy from the logs' starts."""
        return self._stopped(self._play(policy, self._logged)[0])

    def _stopped(self, rollout: Rollout) -> Rollout:
        """Stop each episode once it succeeds or runs away."""
        is_over = (rollout.diverged | self._problem.aims.reached(rollout)) & ~rollout.terminated
        return replace(rollout, truncated=rollout.truncated | is_over)

    @cached_property
    def _anywhere(self) -> Simulator:
        return self._simulator(self._problem.recorded)

    def on_varied_plants(self, policy: Actor) -> Metrics:
        """Measure the training cost per step, and the failures, on plants varied as in training."""
        rollout = self._play(policy, self._anywhere, is_varied=True)[0]
        counts = replace(rollout, terminated=rollout.terminated & False).alive
        costs, alive = self._problem.objective.costs(rollout)[0], rollout.alive
        has_failed = ((rollout.terminated | rollout.diverged) & alive).cumsum(0) > 0
        cost = _mean((costs * alive).masked_fill(has_failed, FAILURE_COST), counts)
        return {"cost": cost, "varied_failures": float(has_failed[-1].float().mean())}

    def selection_score(self, policy: Actor) -> float:
        """Score a checkpoint, by which training stops and one of them is kept."""
        return 1 - self.on_varied_plants(policy)["cost"]

    def _against(self, simulator: Simulator, rollout: Rollout, rows: Tensor) -> float:
        """Divide a rollout's aims' cost by the recordings', with the same starts and inputs."""
        aims, times = self._problem.aims, torch.arange(len(rollout)).to(rows)[:, None]
        left = simulator.steps_left[rows]
        theirs = simulator.recorded[rows + times.minimum(left - 1)]
        has_failed = (rollout.terminated | rollout.diverged).cumsum(0) > 0
        costs = aims.cost(rollout).masked_fill(has_failed, FAILURE_COST), aims.cost(theirs)
        return _mean(costs[0], times < left) / max(_mean(costs[1], times < left), 1e-6)

    def share_against(self, policy: Actor, recorded: Transitions) -> float:
        simulator = self._simulator(recorded)
        return self._against(simulator, *self._play(policy, simulator))

    def share_of_logs(self, policy: Actor) -> float:
        return self._against(self._logged, *self._play(policy, self._logged))

    def _predicted(self, policy: Actor, rollout: Rollout, rows: Tensor) -> Metrics:
        """Predict the cost as a share of the logs', and a score from 0 (logs) to 1 (expert)."""
        share, runs = self._against(self._logged, rollout, rows), self._problem.runs
        if not runs:
            return {"share_of_logs": share}
        if self._problem.whole_runs:
            expert = share / max(self.share_against(policy, runs), 1e-6)
        else:
            expert = float(self._problem.aims.cost(runs).mean())
        return {"share_of_logs": share, "score": (1 - share) / max(1 - expert, 0.05)}

    @cached_property
    def expert_states(self) -> ExpertStates:
        assert self.space
        return ExpertStates(self._problem.expert.observations, self.space.states)

    def _likeness(self, rollout: Rollout, space: MatchingSpace) -> Metrics:
        """Measure likeness, which is 1 for the expert's own steps and 0 for falling at once."""
        sample, alive = rollout[::_FEATURES_EVERY], rollout.alive[::_FEATURES_EVERY]
        features = space.mean_features(space.points(sample[alive]))
        # An episode that succeeds, or whose inputs run out, has lost nothing by ending.
        has_failed = ((rollout.terminated | rollout.diverged) & rollout.alive).any(0)
        lasted = float(rollout.alive.float().mean(0).where(has_failed, 1).mean())
        distances = self.expert_states.distances(sample[alive].observations)
        has_inputs = bool(self._problem.task.state_layout.inputs)
        return {
            "mmd": space.mmd(features),
            "likeness": 1 - space.mmd(lasted * features) / space.mmd(0 * features),
            # The logs' set-points may jump further than the expert's, which would inflate a mean.
            "distance": float(distances.median() if has_inputs else distances.mean()),
        }

    @cached_property
    def _usual_range(self) -> Tensor:
        logs = thinned(self._problem.logs, _RANGE_ROWS)
        rows = self._problem.task.state_layout.observations(logs.next_observations)
        return rows.quantile(rows.new_tensor([0.01, 0.99]), 0)

    def _beyond(self, steps: Rollout) -> dict[str, Any]:
        """The column in which these steps most often leave the logs' range, and its value then."""
        ours = (task := self._problem.task).state_layout.observations(steps.next_observations)
        is_beyond = ours != ours.clamp(*self._usual_range)
        share, column = is_beyond.float().mean(0).max(0)
        if share < _OFTEN:
            return {}
        values = task.centring.restored(ours)[is_beyond[:, column], column]
        return {"beyond": (Columns(task).short(int(column)), float(values.median()))}

    @torch.no_grad()
    def behaviour(self, policy: Actor, by_aims: bool) -> dict[str, Any]:
        played = self._play(policy, self._logged)
        alive = (rollout := self._stopped(played[0])).alive

        def share(flags: Tensor) -> float:
            return float((flags & alive).any(0).float().mean())

        found: dict[str, Any] = {
            "ended": share(rollout.terminated),
            "ran_away": share(rollout.diverged & ~rollout.terminated),
            "unsure": _mean(rollout.uncertainty >= 1, alive),
            "uncertainty": _mean(rollout.uncertainty.clamp(max=1), alive),
            "falls": 1000 * _mean(rollout.terminated, alive),
        }
        found |= self._beyond(rollout[alive])
        found |= self._likeness(rollout, self.space) if self.space else {}
        if by_aims:
            return found | self.on_varied_plants(policy) | self._predicted(policy, *played)
        return found | {"cost": 1 - found["likeness"]}

    @torch.no_grad()
    def model_evidence(self, logged_controller: Actor | None = None) -> dict[str, Any]:
        """Held-out logs are replayed in open and in closed loop, and the better median counts.

        In open loop even the true equations of an unstable plant drift off. In closed loop a poor
        clone adds errors of its own. A mean would be that of the few replays with a contact.
        """
        problem, model, window = self._problem, self._model, self._problem.task.state_layout
        simulator = self._simulator(problem.holdout)
        steps = longest_replay(simulator, _REPLAYED_STEPS)
        rows = draw_starts(simulator, steps, _REPLAYS, self._generator.manual_seed(self._seed))
        loops: list[Respond | None] = [None]
        if logged_controller and not problem.task.is_discrete:
            loops.append(feedback_of(logged_controller))
        columns, holdout = window.predicted, problem.holdout
        scale = self._logged.spread.reciprocal().nan_to_num(posinf=0) / len(columns) ** 0.5

        def size(errors: Tensor) -> float:
            return float((errors * scale)[:, columns].norm(dim=1).median())

        errors = min((replay(simulator, problem.task, rows, steps, x)[-1] for x in loops), key=size)
        ends = holdout.observations[rows], holdout.next_observations[rows + steps - 1]
        changes = window.change(*map(window.observations, ends))
        missed, moved = (x[:, columns].abs().median(0).values for x in (errors, changes))
        worst = columns[int((missed / moved).nan_to_num(0, 0).argmax())]
        found: dict[str, Any] = {"steps": steps, "error": size(errors), "no_change": size(changes)}
        found["worst_column"] = Columns(problem.task).short(worst)
        shown = problem.expert.whole_steps()
        if min(len(shown), len(problem.holdout)) >= model.members:
            (usual, motion), (error, own) = (
                one_step_error(model, x) for x in (problem.holdout, shown)
            )
            found |= {"holdout_share": usual / motion, "expert_share": error / own}
            found["expert_ratio"] = error / max(usual, 1e-12)
        return found

    def evidence(
        self,
        candidates: Mapping[str, Actor],
        by_aims: bool = True,
        behaviours: Mapping[str, Any] | None = None,  # of the candidates that have played already
        **known: Any,
    ) -> dict[str, Any]:
        """Gather what `checks` reads. `known` adds the caller's facts, such as the coverage."""
        task, goal = self._problem.task, self._problem.goal
        clone = candidates.get("bc_offline") or candidates["warmstart"]
        feedback = feedback_of(clone), feedback_of(candidates[OPTIMISED])
        return {
            "reproduction": Scorer(self._problem, self._model, self._seed).reproduction(*feedback)
            if by_aims and not task.is_discrete
            else {},
            "candidates": {
                name: (behaviours or {}).get(name) or self.behaviour(x, by_aims)
                for name, x in candidates.items()
            },
            "steps": self.steps,
            "has_expert": bool(self._problem.runs_with_actions),
            "logged_steps": len(self._problem.logs),
            "tolerances": {name: aim.tolerance for name, aim in goal.track.items()},
            "never_met": self._problem.aims.never_met(self._problem.ranges),
            "can_end": bool(task.healthy or task.ends),
            "model": self.model_evidence(candidates.get("bc_offline")),
            **known,
        }
