"""What a stage says to the person who runs it. An edit here reruns no stage."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")


def say(text: str) -> None:
    from tqdm import tqdm  # Not above: a run with nothing to do seldom needs it.

    tqdm.write(text, file=sys.stderr)


def warn(text: str) -> None:
    say(f"Warning: {text}")


def progress_bar(label: str, total: int, unit: str, done: int = 0) -> "tqdm[NoReturn]":
    from tqdm import tqdm

    # In a log file every refresh is kept, so refresh rarely there.
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        desc=label, total=total, unit=unit, initial=done, mininterval=interval, dynamic_ncols=True
    )


def with_progress(
    label: str, items: Iterable[T], total: int, unit: str, size: Callable[[T], int] = lambda _: 1
) -> Iterator[T]:
    with progress_bar(label, total, unit) as bar:
        for item in items:
            bar.update(min(size(item), total - bar.n))
            yield item


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
