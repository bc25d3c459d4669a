"""Cells that hold no measurement, such as a sensor's error code of 9999."""

import re

import numpy as np

from .episodes import Array, Episodes, blocks

_SAMPLE, _FEWEST_ROWS = 100_000, 50
_RARE = 0.02  # At most this share of a column's values can be outliers.
_APART = 30  # An outlier is this many times as far from the median as every usual value.
_CODE_GAP = 3  # A value that looks like a code must lie this many ranges from the others.
_FEW_LEVELS = 8  # A signal with no more distinct values shows no range to compare with.
_NINES = re.compile(r"(888|999|(\d)\2{3,})(\.\d{1,4})?")
_WORD_LIMITS = {2.0**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)}


def _looks_like_a_code(value: float) -> bool:
    """Recognise -9999, 888.8, the largest number of a word, and absurdly large ones."""
    size = abs(value)
    return size >= 1e20 or size in _WORD_LIMITS or bool(_NINES.fullmatch(f"{size:.7g}"))


def error_codes(values: Array, is_command: bool) -> Array:
    """Mark the cells that hold a code, which is one exact value far outside the signal's range.

    Zero is none, since a machine may be off, and a command may well be a pulse of one size.
    """
    bad = np.zeros(len(values), bool)
    ends = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if not any(x and (_looks_like_a_code(x) or np.count_nonzero(values == x) > 1) for x in ends):
        return bad
    levels, counts = np.unique(values[~np.isnan(values)].astype(float), return_counts=True)
    outer = {*range(len(levels))[:3], *range(len(levels))[-3:]}
    codes = [x for x in outer if _looks_like_a_code(levels[x])]
    suspects = [x for x in outer if counts[x] > 1 and levels[x] and 2 * counts[x] < len(values)]
    suspects = [x for x in suspects if not is_command or levels[x] <= -100]
    for found, gap in ((codes, _CODE_GAP), (suspects, _APART)):
        rest = np.delete(levels, [*found, *codes])
        for level in levels[found]:
            # A signal that truly reached such a value would have passed those just short of it.
            is_nines = f"{level:g}".startswith(("-999", "9999")) and len(rest) > _FEW_LEVELS
            least = (0.5 if is_nines else gap) * np.ptp(rest) if len(rest) else 0
            is_apart = len(rest) and np.abs(rest - level).min() > least
            is_plain = f"{level:g}".startswith("-999") and (is_apart or not len(rest))
            if is_plain or (is_apart and len(rest) > (1 if found is codes else _FEW_LEVELS)):
                bad |= values == level
    return bad


def _limits(values: Array) -> tuple[Array, Array]:
    """Return each column's median, and the distance from it beyond which values are outliers.

    A real signal's rare values, such as an impact's, trail off without such a gap.
    """
    sample = np.ascontiguousarray(values[:: len(values) // _SAMPLE + 1].T, np.float64)
    median = np.median(sample, axis=1)
    tail = np.sort(np.abs(sample - median[:, None])).T[-2 - int(_RARE * sample.shape[1]) :]
    is_gap = np.vstack([tail[1:] > _APART * tail[:-1], np.ones_like(median, bool)])
    usual = np.take_along_axis(tail, is_gap.argmax(0)[None], 0)[0]
    return median, np.where(usual > 0, _APART * usual, np.inf)


def without_outliers(episodes: Episodes) -> Episodes:
    """Leave out the rows with an outlier, and the steps that lead to them."""
    if episodes.image_shape or len(episodes) < _FEWEST_ROWS:
        return episodes
    bad, leads_to_bad = np.zeros((2, len(episodes)), bool)
    for values, names in zip(
        (episodes.observations, episodes.actions), episodes.names, strict=True
    ):
        median, limit = _limits(values)
        is_far = np.vstack([np.abs(values[x] - median) > limit for x in blocks(len(values))])
        if values is episodes.observations:
            last = episodes.last_rows[episodes.has_successor[episodes.last_rows]]
            leads_to_bad[last] = (np.abs(episodes.next_observations(last) - median) > limit).any(1)
        if len(cells := np.argwhere(is_far)):
            (row, column), bad[cells[:, 0]] = cells[0], True
            episodes.warnings.append(
                f"{names[column]} is {values[row, column]:g} at step {episodes.ages[row]} of "
                f"episode {np.searchsorted(episodes.last_rows, row)} (counted from 0), far from "
                f"all its other values. The steps of {len(cells)} such cells are left out"
            )
    return (episodes.cut(leads_to_bad) if leads_to_bad.any() else episodes).without(bad)
