"""The one exception that reaches users as a message instead of a traceback."""


class UnderstudyError(Exception):
    """A fault that the user can mend. The text names the file, the field and the cause."""
