"""Test benches' files: ASAM MDF and NI TDMS."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ....core.errors import UnderstudyError
from ....core.extras import import_extra
from ...assembly.columns import Column, check_declared
from ...assembly.names import Selection, find_clock, with_unit
from ...assembly.recording import Recording
from ...config import ColumnsConfig
from ...timing.clock import Origin, read_clock
from ...timing.signals import Signal

_ARITHMETIC = re.compile(
    r"([-+/(). \d]|\*(?!\*)|[Xx]1?( ?(\*\*|\^) ?\d)?|(?<=\d)[eE]"
    r"|sqrt|exp|log|sin|cos|tan|abs){0,500}"
)


def _check_formulas(conversion: Any) -> None:
    """Refuse all but arithmetic, since asammdf hands a channel's formula to an evaluator."""
    if not _ARITHMETIC.fullmatch(formula := getattr(conversion, "formula", "") or ""):
        raise UnderstudyError(f"the conversion {formula[:60]!r} is no plain arithmetic")
    for inner in (getattr(conversion, "referenced_blocks", None) or {}).values():
        _check_formulas(inner)


def open_mdf(path: Path, _: ColumnsConfig) -> Recording:
    """Open an MDF file. A channel whose name several groups have is `GROUP/name`."""
    asammdf = import_extra("asammdf", "mdf", "pip install 'understudy[mdf]'")
    file = asammdf.MDF(path, process_bus_logging=False)

    def read(name: str, group: int, index: int) -> Signal:
        for channel in file.groups[group].channels:
            _check_formulas(channel.conversion)
        check_declared(name, (file.groups[group].channel_group.cycles_nr,))
        found = file.get(group=group, index=index, ignore_invalidation_bits=True)
        values = found.samples
        if values.dtype.kind == "S":
            values = np.strings.decode(values, "utf-8", "replace")
        if found.invalidation_bits is not None and values.dtype.kind in "biuf":
            values = np.where(np.asarray(found.invalidation_bits), np.nan, values.T).T
        return Signal(with_unit(name, found.unit), np.asarray(found.timestamps, float), values)

    signals = {}
    for number, group in enumerate(file.groups):
        for index, channel in enumerate(group.channels):
            if index != file.masters_db.get(number):
                is_shared = len(file.channels_db.get(channel.name, ())) > 1
                name = f"{number}/{channel.name}" if is_shared else channel.name
                signals[name] = partial(read, name, number, index)
    return Recording("mdf", signals)


def open_tdms(path: Path, columns: ColumnsConfig) -> Recording:
    """A signal is `group/channel`. Its clock is its waveform's, or its group's time channel."""
    from nptdms import TdmsFile

    file, warnings = TdmsFile.read(path), list[str]()
    starts: list[Origin] = []

    def read(name: str, group: Any, channel: Any) -> Signal:
        about, count = channel.properties, len(channel)
        if clock := str(columns.time or "") or find_clock(x.name for x in group.channels()):
            own = group[clock]
            stamps = Column(with_unit(clock, own.properties.get("unit_string")), own[:])
            found = read_clock(stamps, Selection(warnings=warnings, time_unit=columns.time_unit))
            times, start = found.seconds, found.origin
        elif "wf_increment" in about:
            times = about.get("wf_start_offset", 0) + about["wf_increment"] * np.arange(count)
            start = Origin(name, about.get("wf_start_time", np.datetime64(0, "s")))
        else:
            raise UnderstudyError(
                f"'{name}' is no waveform. Name its time channel in data.columns.time"
            )
        if len(times) != count:
            raise UnderstudyError(f"'{name}' has {count} values for {len(times)} time stamps")
        starts.append(start)
        name = with_unit(name, about.get("unit_string"))
        return Signal(name, times + start.since(starts[0]), channel[:])

    signals = {
        (name := f"{group.name}/{x.name}"): partial(read, name, group, x)
        for group in file.groups()
        for x in group.channels()
        if not find_clock([x.name]) and x.name != columns.time
    }
    return Recording("tdms", signals, lambda: starts[0]._replace(name="time"), warnings)
