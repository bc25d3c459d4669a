"""Run one stage: for DVC, with checkpoints and tracking, or plainly for the Python API."""

import inspect
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from ...core.files import read_record
from ...methods.common.adaptation import adapted
from ...methods.stage import Inputs
from ...project import layout
from ...project.console import heartbeat, say
from ...project.digests import fingerprint, tree_digests
from ...project.layout import PACKAGE
from .dvc_files import dependencies, stage_dependencies
from .output_files import only_listed_files
from .process import run_command, stop_with_dvc
from .provenance import library_versions
from .resume import claimed_folder, remove_spent_folders
from .stage import Stage, device_name, thread_count

Recipe = Callable[[Stage], None]


def _written_settings(name: str, outputs: layout.Outputs) -> dict[str, Any]:
    return adapted(read_record(outputs.settings / f"{name}.json"), outputs.root)


def _run(recipe: Recipe, stage: Stage, is_timed: bool = True) -> None:
    with heartbeat(stage.name):
        recipe(stage)
    if is_timed:
        stage.stopwatch.write_record(stage.name, stage.outputs)


def run_plainly(
    name: str, recipe: Recipe, outputs: layout.Outputs, inputs: Inputs | None = None
) -> None:
    """Run a stage without checkpoints or MLflow, and leave any fault to the caller."""
    _run(recipe, Stage(name, _written_settings(name, outputs), None, outputs, inputs))


def _resume_key(
    name: str, main: Recipe, settings: Mapping[str, Any], outputs: layout.Outputs
) -> str:
    """Name the checkpoints' folder after everything that could change the stage's result."""
    module = inspect.getmodule(main)
    script = module.__spec__.name if module and module.__spec__ else ""
    is_recipe = script.startswith(f"{PACKAGE}.") and "source" in settings
    if not is_recipe:
        declared = dependencies(script)
    else:  # A round of trials has no dvc.yaml, and its settings hold its inputs' digests.
        declared = stage_dependencies(outputs.pipeline, name) if outputs.pipeline.exists() else []
    # A script that no dvc.yaml runs has unknown inputs, and so never resumes.
    inputs = uuid.uuid4().hex if declared is None else tree_digests(declared)
    compute = thread_count(settings), device_name(settings), library_versions()
    return f"{name}-{fingerprint(settings, inputs, compute)}"


def run_stage(
    name: str,
    main: Recipe,
    read_settings: Callable[[], Mapping[str, Any]] | None = None,
    outputs: layout.Outputs = layout.MAIN,
) -> None:
    """Run a stage from its last checkpoint, track it, and show a fault as a message.

    By default, the settings are those that the `validate` stage wrote for this one.
    """

    def command() -> None:
        stop_with_dvc()
        settings = read_settings() if read_settings else _written_settings(name, outputs)
        with claimed_folder(_resume_key(name, main, settings, outputs)) as folder:
            remove_spent_folders()
            stage, status = Stage(name, settings, folder, outputs), "FAILED"
            try:
                with only_listed_files(outputs.pipeline):
                    _run(main, stage, is_timed=not read_settings)
                status = "FINISHED"
            except KeyboardInterrupt:
                status = "KILLED"
                say(f"{name}: the same command takes it up again from its last checkpoint.")
                raise
            finally:
                if stage.tracker:
                    stage.tracker.finish(status)

    run_command(command)
