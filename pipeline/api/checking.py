"""Check the data with the params that `understudy train` would use, and train nothing."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..core.errors import UnderstudyError
from ..core.files import read_record
from ..methods.registry import find_method
from ..methods.stage import Inputs
from ..project import layout
from ..runtime.params.changes import by_file, changed
from ..runtime.params.resolver import Files, read_files, resolve_params
from ..runtime.params.settings import runs_of
from .recipes import run_stages


def data_summary(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Run the pipeline up to `prepare`, which raises an error if training would go wrong."""
    method, learner = find_method()
    is_project = layout.PARAMS.exists() and layout.PIPELINE.exists()
    files: Files = read_files(method) if is_project else {layout.PARAMS: {"task": None}}
    files = changed(files, by_file(method, learner, changes))
    params = resolve_params(files[layout.PARAMS], layout.PARAMS)
    if not params.data.offline:
        raise UnderstudyError("give the logs to check with --logs")
    if not params.data.expert and not params.goal.has_aims:  # Such logs are for `fit`.
        files = changed(files, {layout.PARAMS: {"model_only": True}})
    (run,) = runs_of(method, files, scripts=False)
    with TemporaryDirectory(prefix="understudy-") as folder:
        run_stages(run, Inputs(), Path(folder), last="prepare")
        return read_record(Path(folder) / layout.DATA_SUMMARY)
