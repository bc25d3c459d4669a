"""Layouts that keep all episodes in the same few arrays, in an HDF5 or .npz file."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from ..core.errors import UnderstudyError
from .columns import Column, as_flags, assemble
from .episodes import Array, Episodes


@dataclass(frozen=True)
class NamedArrays:
    """A file's arrays, each read only when asked for."""

    names: Collection[str]
    read: Callable[[str], Array]

    def optional(self, name: str) -> Column | None:
        return Column(name, self.read(name)) if name in self.names else None

    def required(self, name: str) -> Column:
        if column := self.optional(name):
            return column
        raise UnderstudyError(f"'{name}' is missing; the file has: {', '.join(self.names) or '-'}")


def read_d4rl(arrays: NamedArrays, layout: str = "d4rl", env_id: str | None = None) -> Episodes:
    # d3rlpy 1.x has D4RL's keys, but only `episode_terminals` marks where its episodes end.
    is_d3rlpy = "episode_terminals" in arrays.names
    observations = arrays.required("observations")
    terminals = arrays.optional("terminals")
    ends = arrays.optional("episode_terminals" if is_d3rlpy else "timeouts")
    if is_d3rlpy:
        rows = len(observations.values)
        terminals = Column("terminals", as_flags(terminals, rows) & as_flags(ends, rows))
    return assemble(
        "d3rlpy" if is_d3rlpy else layout,
        observations,
        arrays.required("actions"),
        arrays.optional("rewards"),
        arrays.optional("next_observations"),
        terminals,
        ends,
        env_id,
    )


def read_stable_baselines(arrays: NamedArrays) -> Episodes:
    observations = arrays.required("obs")
    starts = as_flags(arrays.required("episode_starts"), len(observations.values))
    return assemble(
        "stable_baselines",
        observations,
        arrays.required("actions"),
        arrays.optional("rewards"),
        ends=Column("episode_starts", np.append(starts[1:], True)),
    )
