"""LeRobot data sets, v2.1 and v3.0. Their pictures and videos are left out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....core.config import as_list
from ....core.errors import UnderstudyError, blaming
from ....core.files import read_json
from ....core.names import is_called
from ...assembly.names import Selection, renamed
from ...assembly.rows import read_rows
from ...config import ColumnsConfig
from ...episodes import Array, Episodes
from ...errors import listing
from ..arrow import parquet_table

_USUAL = {
    "observations": ("observation.state", "observation.environment_state"),
    "actions": ("action",),
    "rewards": ("next.reward",),
    "terminals": (),  # `next.done` is set at the end of every episode, whatever the cause.
    "episode": ("episode_index",),
    "step": ("frame_index",),
    "time": (),  # Its own stamps are only frames over the frame rate, in float32.
}
_BOOKKEEPING = {"timestamp", "frame_index", "episode_index", "index", "task_index", "next.done"}


def _joints(feature: Mapping[str, Any]) -> list[str]:
    """List a feature's joints, which may be nested in lists or dicts, or be {name: place}."""
    names = feature.get("names") or []
    if isinstance(names, Mapping):
        are_places = all(isinstance(x, int) for x in names.values())
        names = sorted(names, key=names.__getitem__) if are_places else list(names.values())
    names = [name for group in names for name in as_list(group)]
    is_sound = [len(set(map(str, names)))] == [len(names)] == list(feature["shape"])
    return [str(x) for x in names] if is_sound else []


def _columns(features: Mapping[str, Any]) -> Iterator[tuple[str, tuple[str, int | None]]]:
    """Yield each column's name, with its feature and its place in that feature."""
    for key, feature in features.items():
        if joints := _joints(feature) if key not in _BOOKKEEPING else []:
            yield from ((f"{key}/{joint}", (key, place)) for place, joint in enumerate(joints))
        else:
            yield key, (key, None)


def _select(places: Mapping[str, tuple[str, int | None]], columns: ColumnsConfig) -> Selection:
    """Find each field. A name may be a feature's, a joint's, or both with a slash between them."""

    def matching(entry: object, role: str) -> list[str]:
        found = [x for x, (key, _) in places.items() if entry == key or is_called(x, str(entry))]
        own = (x for x, (key, _) in places.items() if key in _USUAL.get(role, ()))
        return found or [x for x in own if is_called(x.partition("/")[2], str(entry))]

    given = columns.given()
    selection = Selection(time_unit=columns.time_unit, needs_clock=True, is_step_named=True)
    for role, usual in _USUAL.items():
        found = {entry: matching(entry, role) for entry in as_list(given.get(role, []))}
        if any(found.values()) and (missing := [k for k, x in found.items() if not x]):
            raise UnderstudyError(
                f"data.columns.{role} names {listing(missing)}, but it has: {listing(places, 300)}"
            )
        if found and not any(found.values()):
            if role == "time":
                raise UnderstudyError(f"data.columns.time names {listing(found)}, which it lacks")
            selection.warnings.append(f"it has none of the names in data.columns.{role}")
        names = [x for matches in found.values() for x in matches]
        names = names or [x for x, (key, _) in places.items() if key in usual]
        joints = [renamed(x.rpartition("/")[2], columns) for x in names]
        if names:
            keys = joints if len(set(joints)) == len(names) else names
            selection.parts[role] = dict(zip(keys, names, strict=True))
    selection.marks.update({x: own[0] for x in columns.marks() if len(own := matching(x, "")) == 1})
    selection.require_observations(list(places))
    return selection


def _read_features(folder: Path, tables: list[Path], keys: set[str]) -> dict[str, Array]:
    pieces: dict[str, list[Array]] = {key: [] for key in keys}
    for file in tables:
        with blaming(file.relative_to(folder)):
            with file.open("rb") as opened:
                if opened.read(4) != b"PAR1":
                    raise UnderstudyError("this is no Parquet file. Did `git lfs pull` fetch it?")
            table = parquet_table(file)
            if missing := keys - set(table.names):
                raise UnderstudyError(f"it lacks {listing(sorted(missing))}")
            cells = table.read(list(keys))
            for key in keys:
                pieces[key].append(cells.numbers(key))
    return {key: np.concatenate(pieces.pop(key)) for key in keys}


def read_lerobot(folder: Path, files: tuple[Path, ...], columns: ColumnsConfig) -> Episodes:
    info = read_json(folder / "meta/info.json")
    if not str(version := info.get("codebase_version")).startswith(("v2.", "v3.")):
        raise UnderstudyError(f"meta/info.json: codebase_version is {version}; v2 and v3 are read")
    features = {
        k: x for k, x in info["features"].items() if x["dtype"] not in ("video", "image", "string")
    }
    places, tables = dict(_columns(features)), [x for x in files if x.suffix == ".parquet"]
    if not tables:
        raise UnderstudyError("it has no Parquet files under data/")
    selection = _select(places, columns)
    chosen = {name: places[name] for name in (*selection.names(), *selection.marks.values())}
    read = _read_features(folder, tables, needed := {key for key, _ in chosen.values()})

    def column(key: str, place: int | None) -> Array:
        if place is None:
            return read[key]
        if (values := read[key].reshape(len(read[key]), -1)).shape[1] != features[key]["shape"][0]:
            raise UnderstudyError(f"'{key}' has {values.shape[1]} values, unlike in meta/info.json")
        return values[:, place]

    episodes = read_rows({name: column(*x) for name, x in chosen.items()}, selection, "lerobot")
    if unused := [x for x in info["features"] if x not in needed | _BOOKKEEPING]:
        episodes.warnings.append(f"these features are not used: {listing(unused)}")
    if (promised := info.get("total_frames", 0)) > len(episodes):
        episodes.warnings.append(f"it has {len(episodes)} of the {promised} frames in info.json")
    return episodes if "time" in selection.parts else replace(episodes, period=1 / info["fps"])
