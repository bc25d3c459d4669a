"""The last stage of every pipeline: the run's record, its MLflow row and its summary."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from ...core.files import copy_file, read_record, write_record
from ...methods.spec import Method, Results
from ...project import layout
from ...project.console import heartbeat, warn
from ...project.digests import file_digest
from ..driver.output_files import output_files, remove_stale_outputs
from ..driver.resume import remove_spent_folders
from ..tracking.experiment_row import row_name, track
from ..tracking.report import read_results, show
from ..tracking.store_location import local_row
from .index import find_run, finished_runs, mark_finished, runs_named
from .keeping import keep, new_trail, records_lock, unused_name
from .page import write_run_page
from .run import Card, Run


def _record(method: Method, learner: str, results: Results) -> Run:
    """Make the run's record, or return the one that the same command made before."""
    outputs, files = method.outputs(learner), output_files(method, learner)
    digests = {str(file): file_digest(file) for file in files}
    experiment, policy = os.environ.get("DVC_EXP_NAME"), str(outputs.policy)
    inputs = read_record(outputs.inputs)
    with records_lock():
        for run in reversed(finished_runs()):
            card = run.card
            is_same = (card.results, card.inputs) == (results, inputs)
            is_same = is_same and card.files.get(policy) == digests.get(policy)
            if is_same and experiment in (None, card.experiment):
                return run
        wanted = row_name(results.params, results.metrics, outputs)
        if (name := unused_name(wanted)) != wanted and experiment:
            warn(f"an earlier run is named {wanted}, so this one is {name}")
        card = Card(
            trail=new_trail(name, results),
            method=method.name,
            learner=learner,
            experiment=experiment,
            inputs=inputs,
            files=digests,
            results=results,
        )
        return keep(card, {file: file for file in files})


def _copy_to_workspace(method: Method, learner: str) -> None:
    """Copy the outputs from the temporary folder of `train` to the project."""
    files = output_files(method, learner)
    remove_stale_outputs(method, learner, files)
    for file in filter(Path.exists, (*files, method.outputs(learner).page)):
        copy_file(file, layout.workspace() / file)


def _row_note() -> Path:
    return layout.local_folder() / "last_row.json"


def _show(run: Run, places: layout.Outputs, tracked: str) -> None:
    has_policy = run.policy.exists()  # A planner may have none.
    show(
        run.card.results,
        places,
        Run=run.name,
        Policy=has_policy and layout.RUNS / run.name / run.policy.name,
        Export=has_policy and shlex.join(["understudy", "export", "--run", run.name]),
        Data=any(places.data_sets.glob("*.h5")) and places.data_sets,
        MLflow=tracked,
    )


def finish(method: Method, learner: str) -> None:
    outputs = method.outputs(learner)
    with heartbeat("report"):
        results = read_results(method, outputs)
        run = _record(method, learner, results)
        write_run_page(run, outputs, layout.RUNS / run.name)
        if is_copy := layout.FOR_WORKSPACE in os.environ:
            _copy_to_workspace(method, learner)
        if is_latest := is_copy or layout.is_workspace():
            mark_finished(run)
        remove_spent_folders()
        tags = results.tags | {"mlflow.runName": run.name}
        tracked = track(results.params, results.metrics, replace(outputs, policy=run.policy), tags)
    if is_copy:  # `understudy train` shows the summary, once DVC has ended too.
        write_record(_row_note(), {"place": tracked})
    else:
        _show(run, outputs if is_latest else run.outputs, tracked)


def finish_again(experiment: str) -> bool:
    """Mark the experiment's run as the latest, if its outputs and MLflow row are still in place."""
    for run in runs_named(experiment):
        files, page = run.card.files.items(), run.method.outputs(run.card.learner).page
        is_whole = all(Path(x).is_file() and file_digest(Path(x)) == digest for x, digest in files)
        is_whole &= page.exists() == run.outputs.page.exists() and _row_note().exists()
        if is_whole and local_row({"mlflow.runName": run.name}):
            mark_finished(run)
            return True
    return False


def show_last_run() -> None:
    run = find_run()
    _show(run, run.method.outputs(run.card.learner), read_record(_row_note())["place"])
