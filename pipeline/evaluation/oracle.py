"""The checkpoint with the best real return. It is only reported, to judge the offline selection."""

from collections.abc import Callable, Collection

_FINALISTS = 2


def oracle_pick(
    iterations: Collection[int],
    measured: Collection[int],
    screen: Callable[[int], float],
    measure: Callable[[int], float],
) -> int:
    """Pick the best by `measure`, among those `measured` anyway and the best by `screen`."""
    others = sorted(set(iterations) - set(measured))
    finalists = sorted(others, key=screen)[-_FINALISTS:] if len(others) > _FINALISTS else others
    return max([*measured, *finalists], key=measure)
