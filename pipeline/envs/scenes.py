"""The bodies that the planning pipeline comes with, after Lu, Mordatch and Abbeel (2019)."""

from typing import Any

import mujoco
import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.references import resolve
from .changing_maze import changing_maze
from .physics import Moment, Scene
from .registry import make_env

# These centres and half-sizes give the border, and then two walls that make the way an S.
_WALLS = [
    *((0, side, 1.1, 0.05) for side in (-1.05, 1.05)),
    *((side, 0, 0.05, 1.1) for side in (-1.05, 1.05)),
    *((side, side, 0.65, 0.05) for side in (-0.35, 0.35)),
]
_MAZE = """<mujoco><option timestep="0.025"/><worldbody>{walls}
  <body pos="-0.8 -0.7 0">
    <joint name="x" type="slide" axis="1 0 0" damping="5" ref="-0.8"/>
    <joint name="y" type="slide" axis="0 1 0" damping="5" ref="-0.7"/>
    <geom size="0.08" mass="1" condim="1"/>
  </body></worldbody>
  <actuator>
    <motor joint="x" gear="5" ctrlrange="-1 1"/><motor joint="y" gear="5" ctrlrange="-1 1"/>
  </actuator></mujoco>"""
_EXIT, _EXIT_RADIUS = (0.8, 0.7), 0.25


def hopper(is_quick: bool = True) -> Scene:
    """Reward a hopper for standing tall at the goal's speed. It may fall and get up.

    Quick, it takes Euler steps of 4 ms instead of Gymnasium's RK4 steps of 2 ms.
    """
    with make_env("Hopper-v5", {}) as env:
        body: Any = env.unwrapped
    if is_quick:
        body.model.opt.integrator, body.model.opt.timestep = mujoco.mjtIntegrator.mjINT_EULER, 0.004

    def observe(now: Moment) -> Tensor:
        return torch.cat([now.positions[..., 1:], now.speeds / 5, now.goal[..., None] / 2], -1)

    def reward(before: Moment, actions: Tensor, after: Moment) -> Tensor:
        speed = (after.positions[..., 0] - before.positions[..., 0]) / body.dt
        slouch, effort = (after.positions[..., 1] - 1.8).square(), actions.square().sum(-1)
        paid: Tensor = after.goal.abs() - (speed - after.goal).abs() - 5 * slouch - 0.1 * effort
        return paid

    return Scene(body.model, body.frame_skip, observe, reward)


def maze() -> Scene:
    """Reward a ball with 1 a step at the far end of an S, and with nothing on the way."""
    walls = "".join(
        f'<geom type="box" pos="{x} {y} 0" size="{width} {depth} 0.2" condim="1"/>'
        for x, y, width, depth in _WALLS
    )

    def reward(before: Moment, actions: Tensor, after: Moment) -> Tensor:
        offsets = after.positions - after.positions.new_tensor(_EXIT)
        return (offsets.square().sum(-1) < _EXIT_RADIUS**2).float()

    model = mujoco.MjModel.from_xml_string(_MAZE.format(walls=walls))
    return Scene(model, 4, lambda now: 3 * now.positions, reward)


def scene_named(name: str) -> Scene:
    shipped = {x.__name__: x for x in (hopper, maze, changing_maze)}
    if not (make := resolve(name) if ":" in name else shipped.get(name)):
        names = ", ".join(shipped)
        raise UnderstudyError(f"scene: should be {names} or module:name, but is {name!r}")
    try:
        scene = make()
    except Exception as error:  # It may be the user's code, which may raise anything.
        raise UnderstudyError(f"scene: {name} raised {error!r}") from None
    if not isinstance(scene, Scene):
        raise UnderstudyError(f"scene: {name} returned a {type(scene).__name__}, not a Scene")
    if not scene.model.nu or not scene.model.actuator_ctrllimited.all():
        raise UnderstudyError(f"scene: {name} needs actuators, each with a ctrlrange")
    return scene
