"""Give records to the results and rounds that were stored before runs had names."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.files import copy_file, md5, read_json, read_record, sha256, write_record
from ...core.trail import Trail
from ...methods.refine.files import ROUNDS, Round, numbered_rounds, offline_round
from ...methods.registry import DEFAULT, find_method
from ...methods.spec import Results
from ...project import layout
from ...project.console import say
from ...project.validation import read_yaml
from ..driver.output_files import output_files
from .keeping import cached_file, keep, records_lock
from .rounds import seal_round
from .run import CARD, Card, Run, timestamp


def _keep(name: str, sources: Mapping[Path, Path], params: dict[str, Any]) -> Run:
    if (layout.runs_folder() / name / CARD).exists():
        return Run.open(layout.runs_folder() / name)
    settings, metrics = sources.get(layout.SETTINGS / "prepare.json"), sources.get(layout.METRICS)
    trail = Trail(
        run=name,
        date=timestamp(sources[layout.POLICY].stat().st_mtime),
        data=read_record(settings).get("sha256", {}) if settings else {},
    )
    results = Results(params, read_json(metrics) if metrics else {}, str(trail))
    digests = {str(place): sha256(source) for place, source in sources.items()}
    return keep(Card(trail=trail, method=DEFAULT, files=digests, results=results), sources)


def _is_one_run(root: Path) -> bool:
    """Check the files against dvc.lock, since another or a stopped run may have replaced some."""
    stages = read_yaml(lock)["stages"] if (lock := root / "dvc.lock").exists() else {}
    entries = (x for stage in stages.values() for x in stage.get("deps", ()))
    return all(
        md5(file) == x["md5"]
        for x in entries
        if (file := root / x["path"]).is_file() and file.is_relative_to(root / "data")
        if not file.is_relative_to(root / layout.SETTINGS)
    )


def adopt_workspace() -> Run | None:
    """Make a record of the main pipeline's result in the workspace, as after `dvc pull`."""
    root, needed = layout.workspace(), (layout.PIPELINE, layout.POLICY, layout.METRICS)
    if not all((root / x).exists() for x in needed) or not _is_one_run(root):
        return None
    sources = {x: root / x for x in output_files(find_method()[0], "", root)}
    sources |= {x: root / x for x in [layout.MAIN.page] if (root / x).exists()}
    settings = sources.get(layout.SETTINGS / "all.json")
    with records_lock():
        return _keep(offline_round(root).name, sources, read_record(settings) if settings else {})


def _below(folder: Path) -> dict[Path, Path]:
    return {x.relative_to(folder): x for x in folder.rglob("*") if x.is_file()}


def _restore_from_cache(root: Path) -> None:
    """Restore old rounds from DVC's cache, since a checkout removes the outputs of their stages."""
    lock = root / "stages/refine/dvc.lock"
    stages = read_yaml(lock)["stages"].values() if lock.exists() else ()
    for out in (x for stage in stages for x in stage["outs"]):
        if (path := root / out["path"]).exists() or not cached_file(out["md5"]).exists():
            continue
        is_folder = out["md5"].endswith(".dir")
        for file in read_json(cached_file(out["md5"])) if is_folder else [out]:
            copy_file(cached_file(file["md5"]), path / file.get("relpath", ""))


def _copy_round(run: Run, old: Round, names: Mapping[str, str]) -> None:
    """Copy a round into the run's record. Its settings go last, since they make it count as one."""
    new = Round(run.folder, names[old.name])
    settings = read_record(old.settings_file)
    lineage = {"parent": names.get(settings["parent"], settings["parent"])}
    skipped = {old.outputs.settings: shutil.ignore_patterns(old.settings_file.name)}
    for source, target in zip(old.places, new.places, strict=True):
        if source.exists():
            shutil.copytree(source, target, dirs_exist_ok=True, ignore=skipped.get(source))
    if old.is_finished:
        write_record(new.record_file, old.record() | lineage)
        seal_round(run, new, old.record_file.stat().st_mtime)
    write_record(new.settings_file, settings | lineage | {"round": new.name})


def _adopt_series(offline: Round) -> None:
    data = {"data" / place: x for place, x in _below(offline.folder / "data").items()}
    for file in offline.folder.glob(f"{layout.POLICY.stem}.*"):  # These are weights and verdict.
        data[layout.POLICY.with_name(file.name)] = file
    run = _keep(offline.name, data, offline.record()["params"])
    series = [
        x
        for x in numbered_rounds(offline.root)
        if not x.outputs.settings.is_symlink()
        and read_record(x.settings_file)["offline"] == offline.name
    ]
    # The offline round is copied last, so with it the copies are complete.
    if not (kept := Round(run.folder, offline.name)).record_file.exists():
        names = {x.name: str(number) for number, x in enumerate(series, 1)}
        for old in series:
            _copy_round(run, old, names)
        skipped = shutil.ignore_patterns("data", offline.record_file.name)
        shutil.copytree(offline.folder, kept.folder, dirs_exist_ok=True, ignore=skipped)
        write_record(kept.record_file, offline.record())
    for folder in filter(Path.exists, (*(x for old in series for x in old.places), offline.folder)):
        shutil.rmtree(folder)
    say(f"The rounds of {offline.name} have moved to {run.folder}, where they count from 1.")


def adopt_rounds() -> None:
    """Move rounds from the workspace, where all runs once shared them, into their runs' records."""
    root, pattern = layout.workspace(), f"{ROUNDS}/offline-*/round.json"
    if any(root.glob(pattern)):
        with records_lock():
            _restore_from_cache(root)
            for record in sorted(root.glob(pattern)):
                _adopt_series(Round(root, record.parent.name))
