"""Checks each reading before a policy acts on it, and stands in for one that is faulty."""

from enum import IntEnum
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..core.config import Config
from ..core.window import Window

LARGEST = 1e15  # Anything larger counts as infinite, so that no product of it overflows float32.
BRIDGED_STEPS = 3
MISFIT_RATE = 0.1  # of the moving average of the predictor's errors
_FORGIVEN, _MOST_STRIKES = 0.5, BRIDGED_STEPS + 2  # A good step undoes half a faulty one.


class Mode(IntEnum):
    NORMAL = 0
    BRIDGING = 1  # An estimate stands in for a reading.
    SAFE = 2  # The command is the safe action, or on its way there.


class Fault(IntEnum):
    NONE = 0
    NOT_FINITE = 1
    OUT_OF_RANGE = 2
    JUMPED = 3
    STUCK = 4
    CONTRADICTS = 5  # It does not respond to the commands as it did in the logs.
    RECOVERING = 6  # It looks good again, but has not done so for long enough.


class Limits(Config):
    """Each list but `safe_action` has a value for every observation column, in centred units.

    An empty list switches its check off.
    """

    safe_action: list[float]  # one-hot if actions are discrete
    low: list[float] = []
    high: list[float] = []
    jump: list[float] = []  # The furthest that a reading may be from its prediction.
    misfit: list[float] = []  # The largest moving average of those errors.
    repeats: list[float] = []  # The most steps for which a reading may be suspiciously still.
    abrupt: list[float] = []  # Stillness is suspicious right after a change this large,
    unanswered: list[float] = []  # and when the misfit moves this far meanwhile.
    stir: list[float] = []  # A distrusted reading must move this far to be trusted again.
    # Weights and then a bias, from the state and the action less `centre`, to the next change.
    predictor: list[list[float]] = []
    centre: list[float] = []

    @classmethod
    def without_logs(cls, bounds: Tensor, ranges: Tensor | None) -> Self:
        """Make limits from the actions' (2, A) bounds, and the data's (2, O) range if known."""
        safe = bounds.mean(0).masked_fill((bounds[0] <= 0) & (bounds[1] >= 0), 0)
        if ranges is None:
            return cls(safe_action=safe.tolist())
        low, high = widened(ranges, ranges[1] - ranges[0]).tolist()
        return cls(safe_action=safe.tolist(), low=low, high=high)


def widened(ranges: Tensor, spans: Tensor) -> Tensor:
    """Widen recorded ranges to the plausible readings. A column that never varied gets no limit."""
    margins = spans.where(spans > 0, LARGEST)
    return torch.stack([ranges[0] - margins, ranges[1] + margins]).clamp(-LARGEST, LARGEST)


def finite_or(values: Tensor, otherwise: Tensor | float) -> Tensor:
    """Replace NaN and huge values. It uses only a comparison, which every runtime supports."""
    return torch.where(values.abs() < LARGEST, values, otherwise)


def _largest(values: Tensor) -> Tensor:
    return values.amax(-1, keepdim=True)


class Checked(NamedTuple):
    readings: Tensor  # (N, O), with estimates in place of the faulty ones
    status: Tensor  # (N, 1 + O): the `Mode`, and then each column's `Fault`

    @property
    def is_safe(self) -> Tensor:
        return self.status[:, :1] > float(Mode.BRIDGING)


class Guard:
    """Its memory is the steps since the window was last begun, and six values for each column."""

    def __init__(self, limits: Limits, window: Window):
        self._window, size = window, window.observation_size
        self._sizes = [1, *[size] * 6]
        self.limits, self.memory = limits, sum(self._sizes)

        def column(values: list[float], otherwise: float = LARGEST) -> Tensor:
            return torch.tensor(values or [otherwise] * size)

        self._low, self._high = column(limits.low, -LARGEST), column(limits.high)
        angles = [x.column for x in window.angles]  # They may be given in any turn.
        self._low[angles], self._high[angles] = -LARGEST, LARGEST
        self.middle = (self._low + self._high) / 2
        self._jump, self._misfit = column(limits.jump), column(limits.misfit)
        self._repeats, self._abrupt = column(limits.repeats), column(limits.abrupt)
        self._unanswered, self._stir = column(limits.unanswered), column(limits.stir)
        self._predictor, self._centre = map(torch.tensor, (limits.predictor, limits.centre))

    def _implausible(self, readings: Tensor) -> Tensor:
        finite = finite_or(readings, self.middle)
        is_outside = (finite < self._low) | (finite > self._high)
        faults = is_outside.float() * float(Fault.OUT_OF_RANGE)
        return faults.where(readings.abs() < LARGEST, float(Fault.NOT_FINITE))

    def screen(self, readings: Tensor) -> Checked:
        """Check readings with no past, and so with nothing to bridge a fault from."""
        faults = self._implausible(readings)
        mode = _largest(faults).clamp(max=1) * float(Mode.SAFE)
        return Checked(torch.where(faults > 0, self.middle, readings), torch.cat([mode, faults], 1))

    def predicted_change(self, states: Tensor, actions: Tensor) -> Tensor:
        if not self.limits.predictor:
            return torch.zeros_like(states[:, : self._window.observation_size])
        inputs = torch.cat([states, actions], 1) - self._centre
        return inputs @ self._predictor[:-1] + self._predictor[-1]

    def watch(
        self, readings: Tensor, before: Tensor, last: Tensor, has_last: Tensor, memory: Tensor
    ) -> tuple[Checked, Tensor, Tensor]:
        """Check readings against their past. Also return the next window state and memory."""
        window = self._window
        age, anchors, misfits, baselines, repeats, strikes, earlier = memory.split(self._sizes, 1)
        has_begun, faults = age > 0, self._implausible(readings)
        is_implausible, was_faulty = faults > 0, earlier > 0
        plausible = torch.where(is_implausible, self.middle, readings)
        if window.steps:
            last = last.where(has_last, window.assumed_actions(plausible))
        before = before.where(has_begun, window.first(plausible, last))

        # After the bridge, an estimate is too old to go on with or to compare a reading with.
        is_lost = was_faulty & (strikes > BRIDGED_STEPS - 0.25)
        previous = window.observations(before)
        change = torch.where(has_begun & ~is_lost, self.predicted_change(before, last), 0.0)
        expected = (previous + change).maximum(self._low).minimum(self._high)
        readings = torch.where(is_implausible, expected, readings)
        misses, actual = window.change(expected, readings), window.change(previous, readings)
        # An episode that begins in motion misleads the predictor, so a jump must be a move too.
        has_jumped = (misses.abs().minimum(actual.abs()) > self._jump) & ~is_lost
        # A better policy makes larger moves than the logs show, and their size is hard to predict.
        # So a reading that goes the predicted way may go half or twice as far.
        agreed = torch.where(change * actual > 0, change.abs().minimum(actual.abs()), 0.0)
        misses = misses - misses.maximum(-agreed).minimum(agreed)

        # A probe that has fallen off soon looks calm, so it is trusted again only if it moves. One
        # that is slipping off moves too, so a reading that contradicted must turn back.
        moves = window.change(anchors, readings)
        shifts = moves.abs().where(has_begun, self._abrupt)
        has_stirred = shifts > torch.where(earlier == float(Fault.STUCK), 0.0, self._stir)
        is_slipping = (earlier == float(Fault.CONTRADICTS)) & (moves * misfits > 0)
        was_doubted = earlier > float(Fault.OUT_OF_RANGE)
        is_held = was_doubted & (is_slipping | ~has_stirred)
        anchors = anchors.where(was_doubted & ~has_stirred, readings)

        is_compared = (age > window.steps + 0.5) & ~was_faulty
        averaged = torch.where(is_compared, misfits + MISFIT_RATE * (misses - misfits), 0.0)
        misfits, has_moved = misfits.where(is_held, averaged), shifts > 0
        repeats = torch.where(has_moved, 0.0, repeats.minimum(self._repeats) + 1)
        # A baseline that no misfit is near makes any long stillness count.
        fresh = torch.where(shifts > self._abrupt, LARGEST / 2, misfits)
        baselines = fresh.where(has_moved, baselines)
        is_stuck = (repeats > self._repeats) & ((misfits - baselines).abs() > self._unanswered)

        found = (misfits.abs() > self._misfit).float() * float(Fault.CONTRADICTS)
        found = torch.where(is_stuck, float(Fault.STUCK), found)
        found = torch.where(has_jumped, float(Fault.JUMPED), found)
        faults = faults.where(is_implausible, earlier.where(is_held, found))

        is_faulty = faults > 0
        more = torch.where(has_begun, strikes + 1, BRIDGED_STEPS + 1.0)
        strikes = more.where(is_faulty, strikes - _FORGIVEN).clamp(0.0, float(_MOST_STRIKES))
        has_lasted = (strikes > float(BRIDGED_STEPS)).float()
        mode = _largest(is_faulty.float().maximum(has_lasted * float(Mode.SAFE)))
        shown = faults.where(is_faulty, has_lasted * float(Fault.RECOVERING))
        readings = expected.where(is_faulty, readings)

        # What a window remembers across a lasting fault never happened, so it begins anew.
        goes_on = has_begun & (_largest(is_lost.float()) < 0.5)
        states = window.first(readings, last)
        if window.steps:
            states = window.after(before, last, readings).where(goes_on, states)
        age = torch.where(goes_on, (age + 1).clamp(max=window.steps + 1.0), 1.0)
        memory = torch.cat([age, anchors, misfits, baselines, repeats, strikes, faults], 1)
        return Checked(readings, torch.cat([mode, shown], 1)), states, memory
