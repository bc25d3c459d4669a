"""Run a method's recipes in this process, on data that may be in memory."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.errors import UnderstudyError, blaming
from ..core.references import reference_to
from ..core.threads import using_threads
from ..datasets.episodes import Episodes
from ..datasets.timing.period import period_for_logs
from ..methods.common.input_digests import input_files
from ..methods.spec import Method
from ..methods.stage import Inputs
from ..project import layout
from ..project.console import heartbeat
from ..runtime.driver.run import run_plainly
from ..runtime.params.changes import by_file, changed
from ..runtime.params.resolver import resolve_params
from ..runtime.params.settings import MethodRun, with_upstream
from ..runtime.records.run import InputFiles
from .data import paths_in, read

_PARAMS_FILE = re.compile(r"^(stages/\w+/)?params\.yaml: ", re.MULTILINE)


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten settings to dotted keys. A mapping whose keys are not identifiers stays one value."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if key == "function" and callable(value):
            flat[f"{prefix}{key}"] = reference_to(value)
            continue
        is_section = (
            isinstance(value, Mapping) and value and all(str(x).isidentifier() for x in value)
        )
        flat |= dotted(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value}
    return flat


def _resolve(
    method: Method, learner: str, changes: dict[str, Any]
) -> tuple[list[MethodRun], Inputs]:
    """Read the data and resolve the params, which get only the data's name."""
    roles = {x: changes.get(f"data.{x}") for x in ("expert", "offline")}
    given = {role: data for role, data in roles.items() if data is not None}
    for role, data in given.items():
        paths = paths_in(data) or ["logs" if role == "offline" else role]
        changes[f"data.{role}"] = paths[0] if len(paths) == 1 else paths
    start = {method.params_file: {}, layout.PARAMS: {"task": None}}
    files = changed(start, by_file(method, learner, changes))
    params = resolve_params(files[layout.PARAMS], layout.PARAMS)
    loaded: dict[str, Episodes] = {}
    for role, data in given.items():
        with blaming("logs" if role == "offline" else role):
            # This is the period that `prepare` would choose, so the logs are resampled only once.
            at_least = None if params.has_simulator else period_for_logs(loaded.get("expert"))
            loaded[role] = read(data, params.data, at_least, role == "expert")
    inputs = Inputs(layout.template_folder() / layout.TEACHERS, loaded)
    return with_upstream(method, files, inputs, scripts=False), inputs


def run_stages(run: MethodRun, inputs: Inputs, root: Path, last: str | None = None) -> None:
    run.write_settings(root)
    outputs = run.method.outputs(run.learner).under(root)
    with using_threads(1):  # Each stage then sets its own number, which must not outlast the run.
        for name in run.stages[: run.stages.index(last) + 1 if last else None]:
            run_plainly(name, run.method.load(run.method.stages[name]), outputs, inputs)


def run_recipes(
    method: Method, learner: str, changes: Mapping[str, Any], root: Path, last: str | None = None
) -> InputFiles:
    """Run the stages up to `last` below `root`, and return the digests of the files they read."""
    paths = {x: paths_in(changes.get(f"data.{x}", ())) for x in ("offline", "expert")}
    try:
        with heartbeat("reading"):
            runs, inputs = _resolve(method, learner, dict(changes))
            digests = {role: input_files(x) for role, x in paths.items() if x}
        for run in runs:
            run_stages(run, inputs, root, last)
    except UnderstudyError as error:  # The caller has no params file to look into.
        raise UnderstudyError(_PARAMS_FILE.sub("", str(error))) from None
    return digests
