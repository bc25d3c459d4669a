"""Run a stage for DVC: resume it if it was interrupted, track it, and show faults as messages."""

import inspect
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from ...core.files import read_record
from ...methods.common.adaptation import adapted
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


def _resume_key(
    name: str, main: Callable[[Stage], None], settings: Mapping[str, Any], outputs: layout.Outputs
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
    main: Callable[[Stage], None],
    read_settings: Callable[[], Mapping[str, Any]] | None = None,
    outputs: layout.Outputs | None = None,
) -> None:
    """By default, the settings are those that the `validate` stage wrote for this one."""

    def command() -> None:
        stop_with_dvc()
        places = outputs or layout.MAIN
        default = places.settings / f"{name}.json"
        settings = read_settings() if read_settings else adapted(read_record(default))
        with claimed_folder(_resume_key(name, main, settings, places)) as folder:
            remove_spent_folders()
            stage, status = Stage(name, settings, folder, places), "FAILED"
            try:
                with heartbeat(name), only_listed_files(places.pipeline):
                    main(stage)
                if outputs or not read_settings:
                    stage.stopwatch.write_record(name, stage.outputs)
                status = "FINISHED"
            except KeyboardInterrupt:
                status = "KILLED"
                say(f"{name}: the same command takes it up again from its last checkpoint.")
                raise
            finally:
                if stage.tracker:
                    stage.tracker.finish(status)

    run_command(command)
