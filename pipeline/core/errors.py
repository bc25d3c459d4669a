"""The one exception that reaches users as a message instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UnderstudyError(Exception):
    """A fault that the user can mend. The text names the file, the field and the cause."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put a file's name, or a place in it, in front of the errors about its content."""
    try:
        yield
    except UnderstudyError as error:
        message = str(error).removeprefix(f"{source}: ")
        raise UnderstudyError(f"{source}: {message}") from None
