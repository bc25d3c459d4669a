"""Recognise a source's format from its content, and hand it to that format's reader.

A reader that needs a large library (Arrow, h5py) is imported when its format turns up.
"""

import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..assembly.names import field_of
from ..assembly.recording import Recording, read_recording
from ..config import ColumnsConfig, DataConfig
from ..episodes import Found
from ..errors import NO_KNOWN_LAYOUT, NoDataError
from ..sources import Source
from .libraries.minari_sets import read_minari_arrow
from .libraries.zarr_buffers import is_zarr, read_zarr
from .loggers.bags import open_bag
from .loggers.instruments import open_mdf, open_tdms
from .loggers.vehicles import open_dataflash, open_ulog
from .npz import read_npz
from .objects import read_objects
from .unpickling import load_pickle, load_torch

if TYPE_CHECKING:
    from ..assembly.cells import Table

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


def _read_zip(path: Path, config: DataConfig) -> Found:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if any(member.endswith("/data.pkl") for member in members):
        return read_objects(load_torch(path), "torch", config.columns)
    if "xl/workbook.xml" in members:
        from .excel import read_excel

        return read_excel(path, config)
    if is_zarr(members):
        return read_zarr(path, config.columns)
    if not any(member.endswith(".npy") for member in members):
        raise NoDataError("this is a zip archive or a spreadsheet: unpack it, or save it as CSV")
    return read_npz(path, config.columns)


def open_table(path: Path, config: DataConfig) -> "Table":
    from .text import text_table  # Arrow is slow to import.

    with path.open("rb") as file:
        head = file.read(512)
    if head.startswith(b"PAR1"):
        from .arrow import parquet_table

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
        from .loggers.matlab import read_matlab

        return read_matlab(path, config)
    if b"\0" in head:
        from .hdf5 import is_hdf5, read_hdf5

        if is_hdf5(path):
            return read_hdf5(path, config)
    if head.startswith(b"PK\x03\x04"):
        return _read_zip(path, config)
    if head.startswith(b"\x80") and _OLD_TORCH in head[:32]:
        return read_objects(load_torch(path), "torch", config.columns)
    if head.startswith((b"\x80", b"(lp", b"(dp", b"]q", b"}q")):
        return read_objects(load_pickle(path), "pickle", config.columns)
    from ..assembly.table import read_table

    table = open_table(path, config)
    has_names = table.has_header or config.columns.observations
    if not has_names and field_of(path.stem) == "observations":
        from .field_files import read_field_files

        return read_field_files((path,))
    return read_table(table, config)


def read_source(source: Source, config: DataConfig) -> Found:
    if source.kind == "lerobot":
        from .libraries.lerobot import read_lerobot

        return read_lerobot(source.path, source.files, config.columns)
    if source.kind == "ros2":
        return read_recording(open_bag(source.path, config.columns, "ros2"), config)
    if source.kind == "zarr":
        return read_zarr(source.path, config.columns)
    if source.kind == "minari_arrow":
        return read_minari_arrow(source.path, config.columns)
    if source.kind == "imitation_folder":
        from .arrow import read_imitation_folder

        return read_imitation_folder(source.path)
    if source.kind == "field_files":
        from .field_files import read_field_files

        return read_field_files(source.files)
    return _read_file(source.path, config)
