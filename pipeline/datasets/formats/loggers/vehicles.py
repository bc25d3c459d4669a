"""Flight controllers' logs: PX4's ULog, and ArduPilot's DataFlash in binary or as text."""

import io
from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ....core.extras import import_extra
from ...assembly.recording import Recording, matching, named_in
from ...config import ColumnsConfig
from ...timing.signals import Signal


def open_ulog(path: Path, _: ColumnsConfig) -> Recording:
    """A signal is `topic/field`, and a second sensor's topic is `topic_1`."""
    from pyulog import ULog

    with path.open("rb") as file, redirect_stdout(io.StringIO()):
        log = ULog(file)
    signals = {}
    for topic in log.data_list:
        title = f"{topic.name}_{topic.multi_id}" if topic.multi_id else topic.name
        times = topic.data["timestamp"] * 1e-6
        for field, values in topic.data.items():
            if not field.startswith(("timestamp", "_padding")):
                signals[f"{title}/{field}"] = partial(Signal, f"{title}/{field}", times, values)
    damage = ["parts of it are damaged, and are left out"] * log.file_corruption
    return Recording("ulog", signals, warnings=damage)


def open_dataflash(path: Path, columns: ColumnsConfig) -> Recording:
    """A signal is `ATT/Roll`, or `IMU/0/GyrX` where several sensors share a type of message."""
    readers = import_extra("pymavlink", "ardupilot", "pip install 'understudy[ardupilot]'")
    __import__("pymavlink.DFReader")
    with path.open("rb") as file:
        kind = "DFReader_binary" if file.read(1) == b"\xa3" else "DFReader_text"
    rows: dict[str, list[Any]] = defaultdict(list)
    with (
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        getattr(readers.DFReader, kind)(str(path), zero_time_base=True) as log,
    ):
        timed = (x for x in log.formats.values() if x.columns[:1] in (["TimeUS"], ["TimeMS"]))
        fields = {x.name: x.columns for x in timed}
        entries = [x.replace(".", "/").replace("[", "/").strip("/") for x in named_in(columns)]
        wanted = {x for x in fields for entry in entries if matching(entry.partition("/")[0], [x])}
        while wanted and (message := log.recv_match(type=wanted)):
            title, sensor = message.get_type(), message.fmt.instance_field
            rows[f"{title}/{getattr(message, sensor)}" if sensor else title].append(message)

    def read(title: str, field: str) -> Signal:
        clock = rows[title][0].get_fieldnames()[0]
        stamps, values = (np.array([getattr(x, k) for x in rows[title]]) for k in (clock, field))
        return Signal(f"{title}/{field}", stamps * (1e-6 if clock == "TimeUS" else 1e-3), values)

    signals = {
        f"{title}/{field}": partial(read, title, field)
        for title, (first, *_) in rows.items()
        for field in first.get_fieldnames()[1:]
        if field != first.fmt.instance_field
    }
    listed = "\n".join(f"  {kind}: {', '.join(x[1:])}" for kind, x in sorted(fields.items()))
    return Recording("ardupilot", signals, contents=lambda: listed)
