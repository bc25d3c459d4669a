"""Open data files, recognising each one's layout from its content.

A reader that needs a large library (pandas, pyarrow, SciPy) is imported when its layout turns up.
"""

import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py

from ..core.config import as_list
from ..core.errors import UnderstudyError, blaming
from ..core.names import is_set_point, without_role
from .columns import NO_KNOWN_LAYOUT, NoDataError
from .conditions import names_in
from .config import ColumnsConfig, ColumnsWithMarks, DataConfig
from .episodes import Episodes
from .formats.libraries.minari_sets import read_minari_arrow
from .formats.libraries.zarr_buffers import is_zarr, read_zarr
from .formats.loggers.bags import open_bag
from .formats.loggers.instruments import open_mdf, open_tdms
from .formats.loggers.recordings import Recording, lacking, matching, read_recording
from .formats.loggers.vehicles import open_dataflash, open_ulog
from .formats.npz import read_npz
from .formats.objects import read_objects
from .formats.unpickling import load_pickle, load_torch
from .join import join
from .sources import Source, find_sources
from .stretches import chosen_rows
from .tables.names import field_of, find_clock
from .timing.period import on_one_period

if TYPE_CHECKING:
    from .tables.cells import Table

Found = Episodes | dict[str, Episodes]  # A workbook gives one for each sheet.
_DEFAULTS = DataConfig()
_NAMED = 3  # More files than these go by the name of their folder.
# Before version 1.6, torch.save began its files with this pickled number.
_OLD_TORCH = b"\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"
_NOT_DATA = {
    (b"version https://git-lfs",): "this is a Git LFS pointer, not the data: run `git lfs pull`",
    (b"<!DOCTYPE", b"<!doctype", b"<html"): "this is a web page: did a download fail?",
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ"): "this file is compressed: unpack it first",
    (b"\x93NUMPY",): "one array does not say what it holds: name it observations.npy or the like",
    (b"\xd0\xcf\x11\xe0",): "this is an old Excel file: save it as .xlsx or CSV",
    (b"#{",): "this is a Stable-Baselines monitor file: it has episodes' returns, but no steps",
}
_RECORDINGS: dict[bytes, Callable[[Path, ColumnsConfig], Recording]] = {
    b"#ROSBAG V": partial(open_bag, layout="ros1"),
    b"\x89MCAP": partial(open_bag, layout="mcap"),
    b"SQLite format 3": partial(open_bag, layout="ros2"),
    b"ULog\x01": open_ulog,
    **dict.fromkeys((b"\xa3\x95\x80", b"FMT, 128,", b"FMT,128,"), open_dataflash),
    **dict.fromkeys((b"MDF     ", b"UnFinMF "), open_mdf),
    b"TDSm": open_tdms,
}
_TABLES = (".csv", ".tsv", ".txt", ".dat", ".parquet")
_TASKS = ("Hopper", "Walker2d", "HalfCheetah", "Ant", "Humanoid", "Swimmer", "Reacher")
_ENVS = {x.lower(): x for x in _TASKS}
# D4RL's `hopper_medium-v2` is a version of the data set, whose task is always of version 2 or 3.
_ENV_IN_NAME = re.compile(rf"(?<![a-z])({'|'.join(_ENVS)})([-_][a-z_-]+)?-(v\d)", re.IGNORECASE)


def _read_zip(path: Path, config: DataConfig) -> Found:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if any(member.endswith("/data.pkl") for member in members):
        return read_objects(load_torch(path), "torch", config.columns)
    if "xl/workbook.xml" in members:
        from .tables.excel import read_excel

        return read_excel(path, config)
    if is_zarr(members):
        return read_zarr(path, config.columns)
    if not any(member.endswith(".npy") for member in members):
        raise NoDataError("this is a zip archive or a spreadsheet: unpack it, or save it as CSV")
    return read_npz(path, config.columns)


def _table(path: Path, config: DataConfig) -> "Table":
    from .tables.text import text_table  # Arrow is slow to import.

    with path.open("rb") as file:
        head = file.read(512)
    if head.startswith(b"PAR1"):
        from .formats.arrow import parquet_table

        return parquet_table(path)
    if not head or (b"\0" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff"))):
        cause = f"it begins with {head[:16]!r}" if head else "it is empty"
        raise NoDataError(f"{NO_KNOWN_LAYOUT}: {cause}")
    return text_table(path.read_bytes(), config.columns)


def _read_file(path: Path, config: DataConfig) -> Found:
    with path.open("rb") as file:
        head = file.read(512)
    for beginnings, cause in _NOT_DATA.items():
        if head.startswith(beginnings):
            raise NoDataError(cause)
    for beginning, open_recording in _RECORDINGS.items():
        if head.startswith(beginning):
            return read_recording(open_recording(path, config.columns), config)
    # Version 4 has no mark of its own.
    if re.match(rb"MATLAB \d\.\d MAT-file", head) or (path.suffix == ".mat" and 0 in head[:4]):
        from .formats.loggers.matlab import read_matlab

        return read_matlab(path, config)
    if b"\0" in head and h5py.is_hdf5(path):
        from .formats.hdf5 import read_hdf5

        return read_hdf5(path, config)
    if head.startswith(b"PK\x03\x04"):
        return _read_zip(path, config)
    if head.startswith(b"\x80") and _OLD_TORCH in head[:32]:
        return read_objects(load_torch(path), "torch", config.columns)
    if head.startswith((b"\x80", b"(lp", b"(dp", b"]q", b"}q")):
        return read_objects(load_pickle(path), "pickle", config.columns)
    from .tables.read import read_table

    table = _table(path, config)
    if (
        not table.has_header
        and not config.columns.observations
        and field_of(path.stem) == "observations"
    ):
        from .formats.field_files import read_field_files

        return read_field_files((path,))
    return read_table(table, config)


def _read(source: Source, config: DataConfig) -> Found:
    if source.kind == "lerobot":
        from .formats.libraries.lerobot import read_lerobot

        return read_lerobot(source.path, source.files, config.columns)
    if source.kind == "ros2":
        return read_recording(open_bag(source.path, config.columns, "ros2"), config)
    if source.kind == "zarr":
        return read_zarr(source.path, config.columns)
    if source.kind == "minari_arrow":
        return read_minari_arrow(source.path, config.columns)
    if source.kind == "imitation_folder":
        from .formats.arrow import read_imitation_folder

        return read_imitation_folder(source.path)
    if source.kind == "field_files":
        from .formats.field_files import read_field_files

        return read_field_files(source.files)
    return _read_file(source.path, config)


def _as_signals(sources: Sequence[Source], config: DataConfig) -> Recording | None:
    """Read a folder's tables as one run, if each holds only some of its signals."""
    files = [x for source in sources for x in source.files if x.suffix.lower() in _TABLES]
    is_by_field = any(x.kind == "field_files" for x in sources)
    if len(files) < 2 or not (
        is_by_field or (sources[0].kind == "file" and config.columns.observations)
    ):
        return None
    from .tables.signals import separate_recording

    tables = {}
    for file in files:
        with suppress(UnderstudyError), _explaining():
            table = _table(file, config)
            if not is_by_field and not lacking(table.names, config.columns):
                return None
            if config.columns.time or find_clock(table.names):
                tables[file.stem] = table
    if len(tables) < 2:
        return None
    recording = separate_recording(tables, config.columns)
    return None if lacking(recording.signals, config.columns) else recording


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (UnderstudyError, ImportError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise UnderstudyError(str(error.strerror)) from None
    except MemoryError:
        raise UnderstudyError("the data does not fit in this machine's memory") from None
    except Exception as error:  # The libraries' errors for bad content share no base.
        raise UnderstudyError(f"the file is truncated or damaged ({str(error)[:200]})") from None


def for_file(config: DataConfig, path: Path, is_expert: bool) -> DataConfig:
    """Return the settings for this file, with its own new names and the conditions on its rows."""
    if not (config.columns.rename or config.expert_where or config.exclude):
        return config
    places = [path.as_posix(), path.stem, *path.parts]
    rename: dict[str, Any] = {}
    for key, new in (config.columns.rename or {}).items():
        if isinstance(new, str):
            rename.setdefault(key, new)
        elif any(fnmatchcase(x, key) or fnmatchcase(x, f"*/{key}") for x in places):
            rename |= new
    where = config.expert_where if is_expert else None
    further = [name for text in (where, config.exclude) if text for name in names_in(text)]
    columns = ColumnsWithMarks.model_validate(
        dict(config.columns) | {"rename": rename, "further": further}
    )
    return config.model_copy(update={"columns": columns, "expert_where": where})


def _with_task(episodes: Episodes, path: Path) -> Episodes:
    if episodes.env_id or not (named := _ENV_IN_NAME.search(path.name)):
        return episodes
    return replace(episodes, env_id=f"{_ENVS[named[1].lower()]}-{'v2' if named[2] else named[3]}")


def _check_set_points(episodes: Episodes, columns: ColumnsConfig) -> None:
    """A file may lack a set-point, but not every file."""
    entries = [x for x in as_list(columns.observations or []) if isinstance(x, str)]
    has = {
        x: any(matching(y, episodes.observation_parts) for y in (x, without_role(x)))
        for x in entries
    }
    missing = [x for x in entries if is_set_point(x, columns.set_points) and not has[x]]
    if missing and any(has.values()):
        raise UnderstudyError(f"data.columns.observations names {missing[0]}, which no file has")


def combine(
    readers: Mapping[Source, Callable[[DataConfig], Found]],
    config: DataConfig,
    at_least: float | None = None,
    is_expert: bool = False,
) -> Episodes:
    """Read each source, choose its rows, and join them all on one period."""
    pieces: dict[str, Episodes] = {}
    unread: dict[Source, str] = {}
    for source, read in readers.items():
        with blaming(source.path):
            try:
                with _explaining():
                    found = read(own := for_file(config, source.path, is_expert))
            except UnderstudyError as error:
                is_other = source.is_doubtful and "data.columns." not in str(error)
                if not (is_other or isinstance(error, NoDataError)):
                    raise
                unread[source] = str(error)
                continue
            for part, x in found.items() if isinstance(found, dict) else [("", found)]:
                if kept := chosen_rows(_with_task(x, source.path), own, source.path.name):
                    pieces[f"{source.path}, {part}" if part else str(source.path)] = kept
    # A few files without a run do no harm, but many mean that a setting is wrong.
    failed = [x for x in unread if not x.is_doubtful] or (
        list(unread) if len(unread) == len(readers) else []
    )
    if failed and 2 * len(failed) > len(readers) - len(unread):
        raise UnderstudyError(f"{failed[0].path}: {unread[failed[0]]}")
    if not pieces:
        given = {"expert_where": is_expert and config.expert_where, "exclude": config.exclude}
        keys = " and ".join(f"data.{key}" for key, condition in given.items() if condition)
        raise UnderstudyError(f"no row is left by {keys}")
    pieces = on_one_period(pieces, config.period, at_least, config.columns, is_expert)
    episodes = join(pieces, config.columns.set_points)
    for source, cause in unread.items():
        episodes.warnings.append(f"{source.path} is left out: {cause.splitlines()[0][:200]}")
    if is_expert or not config.expert:  # Otherwise the logs may all be open-loop tests.
        _check_set_points(episodes, config.columns)
    return replace(episodes, marks={}, origin=None)


def load_sources(
    sources: Sequence[Source],
    config: DataConfig = _DEFAULTS,
    at_least: float | None = None,
    is_expert: bool = False,
) -> Episodes:
    """Read the sources. Files with a clock get one period, of `at_least` seconds or more."""
    readers: dict[Source, Callable[[DataConfig], Found]] = {}
    for folder, group in groupby(sources, lambda x: x.path.parent if x.kind == "file" else x.path):
        own = list(group)
        with blaming(folder):
            recording = _as_signals(own, for_file(config, own[0].path, is_expert))
        if recording:
            readers[replace(own[0], path=folder)] = partial(read_recording, recording)
        else:
            readers |= {source: partial(_read, source) for source in own}
    return combine(readers, config, at_least, is_expert)


def load_named(
    names: Sequence[str | Path],
    root: Path,
    config: DataConfig,
    at_least: float | None = None,
    is_expert: bool = False,
) -> tuple[str, Episodes]:
    """Return what messages call the data set, and its episodes."""
    sources = find_sources(names, root)
    title = ", ".join(map(str, names if len(sources) > _NAMED else (x.path for x in sources)))
    return title, load_sources(sources, config, at_least, is_expert)


def load_episodes(path: Path, config: DataConfig = _DEFAULTS) -> Episodes:
    """Read a file, a folder or a Minari id."""
    return load_sources(find_sources([path]), config)
