"""Run DVC in this process for a person who waits: without its hints, and without repeated work.

DVC would parse params.yaml about forty times in one run, read git's index once for each output, and
rewrite dvc.lock after each stage. Together that takes two seconds, and no setting prevents it.
"""

import io
import logging
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import cache
from typing import Any
from unittest import mock

from .fork_server import start_server
from .process import collect_garbage_rarely

_PARSE = "dvc.utils.serialize._yaml.parse_yaml"
_READ_INDEX = "dulwich.repo.Repo.open_index"
_WRITE_LOCK = "dvc.dvcfile.Lockfile.dump_stages"


def _hide_hints() -> None:
    """Hide DVC's advice on git and its own commands. Its errors, warnings and stages still show."""
    sys.stdout = io.StringIO()  # Its stages write to the real one.
    stages = logging.StreamHandler()
    stages.addFilter(lambda record: record.getMessage().startswith(("Running stage", "Stage '")))
    logging.getLogger("dvc.stage").addHandler(stages)
    logging.getLogger("dvc.progress").setLevel(logging.CRITICAL)  # This hides its indexing bars.
    # Before the first stage, it warns of each output that no run has made yet.
    logging.getLogger("dvc_data.index.checkout").addFilter(
        lambda record: "No file hash info" not in record.getMessage()
    )


@contextmanager
def parsing_once() -> Iterator[None]:
    parse = cache(pkgutil.resolve_name(_PARSE))
    with mock.patch(_PARSE, lambda *given, **named: deepcopy(parse(*given, **named))):
        yield


@contextmanager
def alone_in_a_copy() -> Iterator[None]:
    """Read the index once, and write each lock at the end. No other program may use the folder."""
    finished: dict[Any, list[Any]] = {}

    def note(lock: Any, stages: list[Any], **_: object) -> None:
        finished.setdefault(lock, []).extend(stages)

    read_index = cache(pkgutil.resolve_name(_READ_INDEX))
    with mock.patch(_READ_INDEX, read_index), mock.patch(_WRITE_LOCK, note):
        yield
    for lock, stages in finished.items():
        lock.dump_stages(stages)


def run_dvc(arguments: list[str], is_copy: bool = False) -> int:
    """Return DVC's exit status."""
    if arguments[:1] == ["repro"]:
        start_server()
    collect_garbage_rarely()
    _hide_hints()
    main = pkgutil.resolve_name("dvc.cli:main")
    with parsing_once(), alone_in_a_copy() if is_copy else nullcontext():
        return int(main(arguments))
