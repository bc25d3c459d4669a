"""Fit all members at once. Each has its own initial weights and its own minibatches."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from ..core.seeds import random_rows, random_subset
from ..core.statistics import Statistics
from ..core.types import Demonstrations, Transitions
from ..nets.fit import Fit
from ..nets.optimisers import AdamW
from ..nets.soap import SOAP
from .config import EnsembleConfig
from .ensemble import Ensemble, sensor_limits

# Contacts give rare, huge errors. Past this size an error counts linearly.
_HUBER_DELTA = 0.1
_HOLDOUT_ROWS = 2048
_FORGET_EVERY = 10  # rows. An imagined episode starts with no past, so a member must do without.
_MANY_CLIPPED = 0.05
_EARLY_STEPS = 20


def _table(model: Ensemble, data: Transitions | Demonstrations) -> Tensor:
    """Join inputs, targets and saturated sides in one matrix, so a minibatch is one gather."""
    successors = model.window.observations(data.next_observations)
    side = (successors >= model.ceiling).float() - (successors <= model.floor).float()
    targets = model.changes(model.residuals(data))
    past = model.history.before(data)
    past[::_FORGET_EVERY] = 0
    return torch.cat([model.inputs(data.observations, data.actions, past), targets, side], 1)


def history_for(statistics: Statistics, train: Transitions) -> int:
    """Return 1 if sensors often clip, since the step before can reveal what a clip hides."""
    floor, ceiling = (x.to(train.actions.device) for x in sensor_limits(statistics))
    clipped = (train.observations <= floor) | (train.observations >= ceiling)
    # A set-point also rests at its extremes, but never leaves them within a step.
    clipped &= (clipped & (train.next_observations != train.observations)).any(0)
    return int(clipped.any(1).float().mean() > _MANY_CLIPPED)


def _loss(model: Ensemble, rows: Tensor, config: EnsembleConfig) -> Tensor:
    size = len(model.floor)
    inputs, targets, side = rows.split([rows.shape[-1] - 2 * size, size, size], -1)
    outputs = model.net(inputs)[..., :size]  # A probabilistic member's variances follow.
    # A saturated reading only says "at least this far", so overshooting it is no error.
    with torch.no_grad():
        targets = torch.addcmul(targets, side, ((outputs - targets) * side).relu_())
    if config.loss == "huber":
        return functional.smooth_l1_loss(outputs, targets, beta=_HUBER_DELTA)
    return functional.mse_loss(outputs, targets)


def _clip_each_member(model: Ensemble, limit: float) -> None:
    gradients = [p.grad for p in model.parameters() if p.grad is not None]
    norms = torch.stack([torch.linalg.vector_norm(g, dim=(1, 2)) for g in gradients]).norm(dim=0)
    # The loss is a mean over members; undo that, so each steps as if it were trained alone.
    factors = model.members * (limit / (model.members * norms)).clamp(max=1)
    for gradient in gradients:
        gradient *= factors[:, None, None]


def _optimiser(model: Ensemble, config: EnsembleConfig) -> torch.optim.Optimizer:
    parameters, rate, decay = model.net.parameters(), config.learning_rate, config.weight_decay
    if config.optimiser == "soap":
        return SOAP(parameters, rate, decay, config.mixed_precision)
    if config.optimiser == "adamw":
        return AdamW(parameters, rate, weight_decay=decay, fused=True)
    return torch.optim.SGD(parameters, rate, 0.9, weight_decay=decay, nesterov=True, fused=True)


def train_ensemble(
    model: Ensemble,
    train: Transitions,
    holdout: Transitions | None,
    config: EnsembleConfig,
    generator: torch.Generator,
    expert: Demonstrations | None = None,
    trials: tuple[Transitions, float] | None = None,
) -> Fit:
    """Each member that is not held out leaves out one fold of the `expert` steps.

    `trials` are further steps, with their share of each minibatch.
    """
    shown, (tried, share) = len(expert) if expert else 0, trials or (train[:0], 0.0)
    table = torch.cat([_table(model, x) for x in (train, expert, tried) if x])
    early, from_trials = train.early_rows(_EARLY_STEPS), int(share * config.batch_size)
    if holdout:
        held = _table(model, holdout)[random_subset(len(holdout), _HOLDOUT_ROWS, generator)]
    from_expert = int(config.expert_share * config.batch_size) if shown else 0
    from_early = int(config.early_share * config.batch_size)
    fold, members = (
        shown // config.members,
        torch.arange(model.members, device=table.device)[:, None],
    )

    def draw(rows: int, count: int) -> Tensor:
        return random_rows(rows, (model.members, count), generator)

    def expert_rows() -> Tensor:
        """Draw expert rows for each member from outside its own fold."""
        own = (draw(shown - fold, from_expert) + (members + 1) * fold) % shown
        return len(train) + torch.where(members < config.members, own, draw(shown, from_expert))

    def minibatch_loss() -> Tensor:
        rows = [draw(len(train), config.batch_size - from_early - from_expert - from_trials)]
        rows += [early[draw(len(early), from_early)], *([expert_rows()] if from_expert else [])]
        rows += [len(train) + shown + draw(len(tried), from_trials)] if from_trials else []
        return _loss(model, functional.embedding(torch.cat(rows, 1), table), config)

    limit = config.max_gradient_norm
    return Fit(
        model,
        _optimiser(model, config),
        minibatch_loss,
        config.steps,
        holdout_loss=(lambda: _loss(model, held.expand(model.members, -1, -1), config))
        if holdout
        else None,
        anneal=config.anneal,
        before_step=partial(_clip_each_member, model, limit) if limit else None,
        generator=generator,
    )
