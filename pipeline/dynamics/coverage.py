"""The disagreement threshold, and whether the offline data covers the expert."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from ..core.protocols import Dynamics
from ..core.state import Memo, no_memo
from ..core.types import Demonstrations, Metrics, Transitions, thinned
from ..maths.kernels import quantile
from ..nets.normaliser import Normaliser
from .ensemble import Ensemble
from .history import as_keyword, history_of

_ROWS_AT_ONCE, _ROWS_REMEMBERED = 2**11, 2**16
_NEIGHBOURS = 50_000
_MIN_THRESHOLD, _LARGEST_THRESHOLD, _NEGLIGIBLE = 1e-8, 1e6, 0.01
# Coverage is judged at this quantile whatever the penalty uses: nothing looks far from a maximum.
COVERAGE_QUANTILE = 0.99
ENOUGH_COVERED = 0.6


def disagreements(
    model: Dynamics, data: Transitions | Demonstrations, memo: Memo = no_memo
) -> Tensor:
    def measure(start: int) -> Tensor:
        piece = data[start : start + _ROWS_REMEMBERED]
        columns = piece.observations, piece.actions, history_of(model).before(piece)
        chunks = zip(*(x.split(_ROWS_AT_ONCE) for x in columns), strict=True)
        return torch.cat([model.predict(*step, **as_keyword(past))[1] for *step, past in chunks])

    pieces = (memo(str(x), partial(measure, x)) for x in range(0, len(data), _ROWS_REMEMBERED))
    return torch.cat([piece.to(data.observations.device) for piece in pieces])


def with_logged_actions(expert: Demonstrations, offline: Transitions) -> Demonstrations:
    """Give an expert without actions those that the logs took in the nearest states."""
    if expert.has_actions:
        return expert
    logged = offline[:: len(offline) // _NEIGHBOURS + 1]
    scale = Normaliser(0).set(logged.observations.mean(0), logged.observations.std(0))
    anchors, chunks = scale(logged.observations), scale(expert.observations).split(128)
    nearest = torch.cat([torch.cdist(chunk, anchors).argmin(1) for chunk in chunks])
    return replace(expert, actions=logged.actions[nearest])


def negligible(model: Ensemble, logs: Transitions) -> float:
    """Return a disagreement so small that it is a tiny share of every column's typical change.

    Members that correct an exact linear model differ only by rounding, which is no uncertainty.
    """
    if not model.has_linear_part:
        return 0.0
    typical = model.recorded_changes(thinned(logs, _NEIGHBOURS)).std(0, correction=0)
    ratios = (typical / model.changes.scale)[typical > 0]
    return min(_NEGLIGIBLE * float(ratios.min()), _LARGEST_THRESHOLD) if len(ratios) else 0.0


def threshold_at(offline: Tensor, level: float, least: float = 0.0) -> float:
    return max(quantile(offline, level), least, _MIN_THRESHOLD)


@dataclass(frozen=True)
class Coverage:
    """Disagreements on both data sets, in units of what is still usual for the offline data."""

    offline: Tensor
    expert: Tensor

    @classmethod
    def compare(cls, offline: Tensor, expert: Tensor, least: float = 0.0) -> "Coverage":
        usual = threshold_at(offline, COVERAGE_QUANTILE, least)
        return cls(offline / usual, expert / usual)

    def metrics(self) -> Metrics:
        if not len(self.expert):
            return {}
        return {
            "ratio": quantile(self.expert, 0.5),
            "covered": float((self.expert <= 1).float().mean()),
        }

    def curve(self) -> list[Metrics]:
        ranked = {name: x.sort().values for name, x in vars(self).items() if len(x)}
        return [
            {"percentile": percent}
            | {name: float(x[(len(x) - 1) * percent // 100]) for name, x in ranked.items()}
            for percent in range(1, 100)
        ]

    def warning(self) -> str | None:
        metrics = self.metrics()
        if metrics.get("covered", 1) >= ENOUGH_COVERED:
            return None
        return (
            "The offline data does not cover the expert well: only "
            f"{metrics['covered']:.0%} of the expert pairs lie where the model's members agree "
            f"(coverage ratio {metrics['ratio']:.1f}; lower is better). The policy may fall well "
            "short of the expert. Logs that come closer to the expert's behaviour would help."
        )
