"""A maze whose walls and exit change during a run, after Lu, Mordatch and Abbeel (2019)."""

import itertools
import random
from functools import lru_cache

import mujoco
import torch
from torch import Tensor

from .physics import Moment, Scene

Cell = tuple[int, int]
_SIDE, _CELL = 4, 0.5  # Four cells of this size span -1 to 1.
_CORNER = (_SIDE - 1) * _CELL / 2  # This is either coordinate of a corner cell's centre.
_SHORTCUTS = 2  # So many more walls are opened, since the paper too thins out dead ends.
_CELLS = [(x, y) for x in range(_SIDE) for y in range(_SIDE)]
_PAIRS = [
    (a, b) for a, b in itertools.combinations(_CELLS, 2) if abs(complex(*a) - complex(*b)) == 1
]
_XML = """<mujoco><option timestep="0.05"/><default><geom condim="1" solref="0.1 1"/></default>
  <worldbody>{walls}<body pos="-{corner} -{corner} 0">
    <joint type="slide" axis="1 0 0" damping="10" ref="-{corner}"/>
    <joint type="slide" axis="0 1 0" damping="10" ref="-{corner}"/>
    <geom size="0.08" mass="1"/><site name="ball"/>
  </body></worldbody>
  <actuator>
    <motor site="ball" gear="12 0 0" ctrlrange="-1 1"/>
    <motor site="ball" gear="0 12 0" ctrlrange="-1 1"/>
  </actuator></mujoco>"""


def walls_of(number: int) -> set[tuple[Cell, Cell]]:
    """Return the neighbours that a wall separates. Kruskal's algorithm connects all cells."""
    # Of Python's draws, only `random()` is the same in every version.
    draws, region, walls = random.Random(number), {x: x for x in _CELLS}, []
    for first, second in sorted(_PAIRS, key=lambda _: draws.random()):
        if (kept := region[first]) == (joined := region[second]):
            walls.append((first, second))
        region = {cell: kept if x == joined else x for cell, x in region.items()}
    return set(walls[_SHORTCUTS:])


@lru_cache(maxsize=2)
def _model(goal: float) -> mujoco.MjModel:
    """Every maze has as many walls, so that one MjData serves them all."""
    boxes = [(0.0, side, 1.2, 0.1) for side in (-1.1, 1.1)]
    boxes += [(y, x, depth, width) for x, y, width, depth in boxes]
    for first, second in sorted(walls_of(round(goal))):
        x, y = (_CELL * (a + b) / 2 - _CORNER for a, b in zip(first, second, strict=True))
        long, thin = _CELL / 2 + 0.04, 0.04
        boxes.append((x, y, long, thin) if first[0] == second[0] else (x, y, thin, long))
    walls = "".join(
        f'<geom type="box" pos="{x} {y} 0" size="{width} {depth} 0.5"/>'
        for x, y, width, depth in boxes
    )
    return mujoco.MjModel.from_xml_string(_XML.format(walls=walls, corner=_CORNER))


def _exit(now: Moment) -> Tensor:
    """Return the exit's x, which is also its y. Even mazes end top right, and odd bottom left."""
    return _CORNER * (1 - 2 * (now.goal[..., None].round() % 2))


def changing_maze() -> Scene:
    """A goal is the number of a maze. The ball sees itself and the exit, but not the walls."""

    def observe(now: Moment) -> Tensor:
        return torch.cat([3 * now.positions, _exit(now)], -1)

    def reward(before: Moment, actions: Tensor, after: Moment) -> Tensor:
        distances: Tensor = torch.linalg.vector_norm(after.positions - _exit(after), dim=-1)
        return -distances

    return Scene(_model(0.0), 4, observe, reward, _model)
