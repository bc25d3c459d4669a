"""What a stage says to the person who runs it."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn, TypeVar

from tqdm import tqdm

from ..core.errors import UnderstudyError

T = TypeVar("T")


def warn(text: str) -> None:
    tqdm.write(f"Warning: {text}", file=sys.stderr)


def progress_bar(label: str, total: int, unit: str) -> "tqdm[NoReturn]":
    # In a log file every refresh is kept, so refresh rarely there.
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(desc=label, total=total, unit=unit, mininterval=interval, dynamic_ncols=True)


def with_progress(label: str, items: Iterable[T], total: int, unit: str) -> Iterator[T]:
    with progress_bar(label, total, unit) as bar:
        for item in items:
            bar.update()
            yield item


def run_command(main: Callable[[], None]) -> None:
    """Faults that the user can mend end in one message, not a traceback."""
    try:
        main()
    except (UnderstudyError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
