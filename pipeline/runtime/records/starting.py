"""The first stage of every pipeline: check the params and the workspace, and write the settings."""

import os

from ...core.files import write_record
from ...methods.common.input_digests import input_files
from ...methods.spec import Method
from ...project import layout
from ..driver.output_files import refuse_foreign_files, refuse_outputs_as_inputs
from ..params.resolver import read_files
from ..params.settings import runs_of
from .index import mark_started


def start(method: Method) -> None:
    if layout.is_workspace():
        mark_started()
    runs = runs_of(method, read_files(method))
    refuse_foreign_files(method.outputs().pipeline, [run.learner for run in runs])
    for run in runs:
        given = run.shares["all"].get("data", {})
        inputs = {role: input_files(x) for role in ("offline", "expert") if (x := given.get(role))}
        if layout.is_workspace() or layout.FOR_WORKSPACE in os.environ:
            refuse_outputs_as_inputs(
                method, run.learner, (x for own in inputs.values() for x in own)
            )
        run.write_settings()
        write_record(method.outputs(run.learner).inputs, inputs)
