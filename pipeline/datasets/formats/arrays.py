"""A file's arrays by name, and how the chosen ones become one array per field."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from ...core.errors import UnderstudyError
from ..columns import Column, as_matrix, check_declared, picture_shape
from ..config import ColumnsConfig
from ..episodes import Array, Parts
from ..tables.names import ALL_NAMES, VECTORS, Selection, listing, select, unused_keys
from ..timing.clock import Clock, passing_over_false_clock, read_clock

Header = tuple[tuple[int, ...], np.dtype]


@dataclass(frozen=True)
class NamedArrays:
    """Each array is read only when asked for. `header` gives its shape and type without that."""

    names: Collection[str]
    read: Callable[[str], Array]
    header: Callable[[str], Header] | None = None
    hidden: Collection[str] = ()  # These are never chosen, and a warning names them as unused.

    def optional(self, name: str) -> Column | None:
        return Column(name, self.read(name)) if name in self.names else None

    def required(self, name: str) -> Column:
        if column := self.optional(name):
            return column
        raise UnderstudyError(
            f"'{name}' is missing; the file has: {listing(self.names, ALL_NAMES)}"
        )

    def describe(self, name: str) -> Header:
        if self.header:
            return self.header(name)
        values = self.read(name)
        return values.shape, values.dtype

    def renamed(self, names: dict[str, str]) -> "NamedArrays":
        """Keep only the arrays in {new name: old name}."""
        kept = [new for new, old in names.items() if old in self.names]
        return NamedArrays(
            kept, lambda x: self.read(names[x]), lambda x: self.describe(names[x]), self.hidden
        )

    def without(self, names: Collection[str]) -> "NamedArrays":
        """Drop a layout's own bookkeeping, which no warning needs to name."""
        return replace(self, names=[x for x in self.names if x not in names])

    def hiding(self, names: Collection[str]) -> "NamedArrays":
        hidden = [*self.hidden, *(x for x in self.names if x in names)]
        return replace(self.without(names), hidden=hidden)

    def with_array(self, name: str, values: Array) -> "NamedArrays":
        return NamedArrays(
            [*self.names, name],
            lambda x: values if x == name else self.read(x),
            lambda x: (values.shape, values.dtype) if x == name else self.describe(x),
            self.hidden,
        )

    def clock(self, selection: Selection) -> Clock | None:
        for name in selection.parts.get("time", {}).values():
            with passing_over_false_clock(selection):
                return read_clock(self.required(name), selection)
        return None

    def choose(self, columns: ColumnsConfig) -> Selection:
        """Select the fields among a dict's keys, leaving out cameras and text.

        Its warnings name the keys that are unused, and those that may be merged wrongly.
        """
        selection = select(list(self.names), columns)
        selection.require_observations(list(self.names))
        parts = selection.parts["observations"]
        if skipped := [
            key for key, name in parts.items() if key and _is_image(self.describe(name))
        ]:
            if len(skipped) == len(parts):
                raise UnderstudyError(f"it has only image observations: {listing(skipped)}")
            selection = self.without({parts[key] for key in skipped}).choose(columns)
            selection.warnings.append(
                f"image or text observations are left out: {listing(skipped)}"
            )
            return selection
        is_numbered = len(parts) > 1 and all(map(str.isdigit, parts)) and not columns.observations
        if is_numbered and any(math.prod(self.describe(x)[0][1:]) > 1 for x in parts.values()):
            selection.warnings.append(
                f"{listing(parts.values())} are put side by side, as one observation. "
                "If they are episodes, save each in a file or group of its own"
            )
        used = [*selection.names(), *selection.marks.values()]
        selection.warnings.extend(unused_keys([*self.names, *self.hidden], used))
        return selection

    def check_limits(self, selection: Selection) -> None:
        """Refuse by the headers alone, before any array is read."""
        for role, parts in selection.parts.items():
            headers = {name: self.describe(name) for name in parts.values()}
            for name, (shape, dtype) in headers.items():
                check_declared(name, shape, np.dtype(int) if role in ("episode", "time") else dtype)
            self.check_joined(role, parts.values(), next(iter(headers.values()))[0][0])

    def check_joined(self, role: str, names: Collection[str], rows: int) -> None:
        """Refuse the arrays if `rows` rows of them, side by side, would be too large."""
        headers = [self.describe(name) for name in names]
        if len(headers) == 1 and (pictures := picture_shape(*headers[0])):
            check_declared(role, (rows, *pictures), np.dtype(np.uint8))
        else:
            width = sum(math.prod(shape[1:]) for shape, _ in headers)
            check_declared(role, (rows, width), np.dtype(float))

    def gather(self, selection: Selection, role: str) -> Column | None:
        """Read a field's parts, and put them side by side."""
        if not (parts := selection.parts.get(role)):
            return None
        names = list(parts.values())
        if "" in parts:
            return self.required(names[0])
        shapes = [self.describe(name)[0] for name in names]
        edges = np.cumsum([0, *(math.prod(shape[1:]) for shape in shapes)])
        dtype = np.float32 if role in VECTORS else np.float64
        matrix: Array = np.zeros((shapes[0][0], edges[-1]), dtype)
        for name, start, stop in zip(names, edges, edges[1:], strict=False):
            values = self.read(name)
            part = Column(name, values.reshape(len(values), -1))
            values = as_matrix(part, len(matrix), None if role.endswith("observations") else dtype)
            matrix = matrix.astype(np.result_type(matrix, values), copy=False)
            matrix[:, start:stop] = values
        return Column(names[0] if len(names) == 1 else role, matrix)

    def named_parts(self, selection: Selection, role: str) -> Parts:
        """Return the width of each key, or nothing if the columns are only numbered."""
        parts = selection.parts.get(role, {})
        if all(key.isdigit() or not key for key in parts):
            return {}
        return {key: math.prod(self.describe(name)[0][1:]) for key, name in parts.items()}


def _is_image(header: Header) -> bool:
    shape, dtype = header
    return len(shape) > 3 or (len(shape) == 3 and dtype == np.uint8) or dtype.kind not in "biuf"
