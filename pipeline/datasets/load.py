"""Open data files, recognising each one's layout from its content.

A reader that needs a large library (pandas, pyarrow, SciPy) is imported when its layout turns up.
"""

import csv
import pickle
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

import h5py

from ..core.errors import UnderstudyError, blaming
from .columns import NO_KNOWN_LAYOUT
from .config import DataConfig
from .episodes import Episodes
from .formats.bags import read_bag
from .formats.minari_sets import read_minari_arrow
from .formats.npz import read_npz
from .formats.objects import read_objects
from .formats.unpickling import load_pickle, load_torch
from .formats.zarr_buffers import is_zarr, read_zarr
from .join import join
from .sources import Source, find_sources
from .timing.period import on_one_period

_DEFAULTS = DataConfig()
_NAMED = 3  # More files than these go by the name of their folder.
# The pickled magic number with which torch.save began its files before version 1.6.
_OLD_TORCH = b"\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"
_NOT_DATA = {
    (b"version https://git-lfs",): "this is a Git LFS pointer, not the data: run `git lfs pull`",
    (
        b"<!DOCTYPE",
        b"<!doctype",
        b"<html",
    ): "this is a web page (<!DOCTYPE html>): a failed download?",
    (b"\xff\xfe", b"\xfe\xff"): "this is UTF-16 text: save it as CSV in UTF-8",
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ"): "this file is compressed: unpack it first",
    (
        b"\x93NUMPY",
    ): "one array does not say what it holds: name it observations.npy, actions.npy...",
    (b"\xd0\xcf\x11\xe0",): "this is an old Excel file: save it as .xlsx or CSV",
    (b"#{",): "this is a Stable-Baselines monitor file: it has episodes' returns, but no steps",
}
_RECORDINGS = {b"#ROSBAG V": "ros1", b"\x89MCAP": "mcap", b"SQLite format 3": "ros2"}
# What libraries raise for content that is not what it claims to be.
_DAMAGE = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, RuntimeError),
    *(OverflowError, zipfile.BadZipFile, zlib.error, pickle.UnpicklingError, csv.Error, ParseError),
)
_TASKS = ("Hopper", "Walker2d", "HalfCheetah", "Ant", "Humanoid", "Swimmer", "Reacher")
_ENVS = {x.lower(): x for x in _TASKS}
# D4RL's `hopper_medium-v2` is a version of the data set, whose task is always of version 2 or 3.
_ENV_IN_NAME = re.compile(rf"(?<![a-z])({'|'.join(_ENVS)})([-_][a-z_-]+)?-(v\d)", re.IGNORECASE)


def _read_zip(path: Path, config: DataConfig) -> Episodes | dict[str, Episodes]:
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
        raise UnderstudyError(
            "this is a zip archive or a spreadsheet: unpack it, or save it as CSV"
        )
    return read_npz(path, config.columns)


def _read_file(path: Path, config: DataConfig) -> Episodes | dict[str, Episodes]:
    with path.open("rb") as file:
        head = file.read(512)
    for beginnings, cause in _NOT_DATA.items():
        if head.startswith(beginnings):
            raise UnderstudyError(cause)
    for beginning, layout in _RECORDINGS.items():
        if head.startswith(beginning):
            return read_bag(path, layout, config)
    if re.match(rb"MATLAB \d\.\d MAT-file", head):
        from .formats.matlab import read_matlab

        return read_matlab(path, config.columns)
    if h5py.is_hdf5(path):
        from .formats.hdf5 import read_hdf5

        return read_hdf5(path, config)
    if head.startswith(b"PK\x03\x04"):
        return _read_zip(path, config)
    if head.startswith(b"\x80") and _OLD_TORCH in head[:32]:
        return read_objects(load_torch(path), "torch", config.columns)
    if head.startswith((b"\x80", b"(lp", b"(dp", b"]q", b"}q")):
        return read_objects(load_pickle(path), "pickle", config.columns)
    from .tables import read as tables

    if head.startswith(b"PAR1"):
        return tables.read_parquet(path, config.columns, config.period)
    if not head or b"\0" in head:
        cause = f"it begins with {head[:16]!r}" if head else "it is empty"
        raise UnderstudyError(f"{NO_KNOWN_LAYOUT}: {cause}")
    return tables.read_csv(path, config.columns, config.period)


def _read(source: Source, config: DataConfig) -> Episodes | dict[str, Episodes]:
    """A workbook gives one for each sheet."""
    if source.kind == "lerobot":
        from .formats.lerobot import read_lerobot

        return read_lerobot(source.path, source.files, config.columns)
    if source.kind == "ros2":
        return read_bag(source.path, "ros2", config)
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


def _load(source: Source, config: DataConfig) -> dict[str, Episodes]:
    with blaming(source.path):
        try:
            episodes = _read(source, config)
        except (FileNotFoundError, PermissionError) as error:
            raise UnderstudyError(str(error.strerror)) from None
        except _DAMAGE as error:
            raise UnderstudyError(f"the file is truncated or damaged ({error})") from None
        except MemoryError:
            raise UnderstudyError("the data does not fit in this machine's memory") from None
    if isinstance(episodes, dict):
        return {f"{source.path}, {part}": x for part, x in episodes.items()}
    if (named := _ENV_IN_NAME.search(source.path.name)) and not episodes.env_id:
        episodes = replace(
            episodes, env_id=f"{_ENVS[named[1].lower()]}-{'v2' if named[2] else named[3]}"
        )
    return {str(source.path): episodes}


def load_sources(
    sources: Sequence[Source], config: DataConfig = _DEFAULTS, at_least: float | None = None
) -> Episodes:
    """Files with a clock are put on one period, which is `at_least` so many seconds."""
    pieces = {name: x for source in sources for name, x in _load(source, config).items()}
    return join(on_one_period(pieces, config.period, at_least))


def load_named(
    names: Sequence[str | Path], root: Path, config: DataConfig, at_least: float | None = None
) -> tuple[str, Episodes]:
    """What messages call the data set, and its episodes."""
    sources = find_sources(names, root)
    title = ", ".join(map(str, names if len(sources) > _NAMED else (x.path for x in sources)))
    return title, load_sources(sources, config, at_least)


def load_episodes(path: Path, config: DataConfig = _DEFAULTS) -> Episodes:
    """A file, a folder or a Minari id."""
    return load_sources(find_sources([path]), config)
