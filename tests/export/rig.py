"""A heated turntable far out on a map, and untrained policies that need every kind of state."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from pipeline.core.centring import Centring
from pipeline.core.task import Task
from pipeline.core.types import Transitions
from pipeline.core.window import Angle, Window
from pipeline.nets.familiarity import Familiarity
from pipeline.nets.guard_fit import fit_guard
from pipeline.nets.policy import policy_for
from pipeline.nets.tracking_policy import TrackingPolicy

ROOM, NORTH, PERIOD = 20.0, 5_400_000.0, 0.5
SAFE = [20.0, 0.0]
HEAT, TURN, PLACE, TARGET = range(4)
# The names try to end a comment, a string and an element, and two differ only in case.
SENSORS = ["T [°C]", 'int */ *) <a b="{{x}}">\n#error [rad]', "t [m]", "3 target [°C]"]
COMMANDS = ["heater [%]", "if"]


class Rig:
    def __init__(self, count=1, seed=0):
        self.draws = np.random.default_rng(seed)
        self.true = self.draws.uniform([35, -3, -0.5, 35], [45, 3, 0.5, 45], (count, 4))

    def read(self):
        rows = self.true + self.draws.normal(0, [0.05, 0.01, 0.002, 0], self.true.shape)
        rows[:, TURN] = (rows[:, TURN] + np.pi) % (2 * np.pi) - np.pi
        return rows + np.array([0, 0, NORTH, 0])

    def step(self, commands):
        """At rest, 50% of heat gives 45 degrees."""
        power, push = np.reshape(commands, (-1, 2)).T
        self.true[:, HEAT] += 0.1 * (ROOM + 0.5 * power - self.true[:, HEAT])
        self.true[:, TURN] += 0.3 + 0.1 * push
        self.true[:, PLACE] += 0.1 * (push - self.true[:, PLACE])


def _logs(task, runs=40, steps=50):
    rig, window, rows = Rig(runs), task.state_layout, []

    def centred():
        return task.centring.centred(torch.from_numpy(rig.read()))

    states = window.first(centred())
    for step in range(steps):
        power = 2 * (rig.true[:, TARGET] - ROOM) + rig.draws.normal(0, 15, runs)
        commands = np.column_stack([power.clip(0, 100), rig.draws.uniform(-1, 1, runs)])
        rig.step(commands)
        actions, ends = torch.tensor(commands).float(), torch.full((runs,), step == steps - 1)
        later = window.after(states, actions, centred())
        rows.append(Transitions(states, actions, later, ends & False, ends))
        states = later
    return Transitions.stack(rows).map(lambda x: x.transpose(0, 1).flatten(0, 1))


def _task(sensors, commands):
    holding = ((2.0, 0.0), *[(0.0, 0.0)] * 4, (-2 * ROOM, 0.0))
    window = Window(4, 2, 2, (TARGET,), (Angle(TURN),), (30.0, 0.5), holding, (3, 10))
    return Task(
        *("", "", 4, (0.0, -1.0), (100.0, 1.0), 50),
        observation_parts=dict.fromkeys(sensors, 1),
        action_parts=dict.fromkeys(commands, 1),
        period=PERIOD,
        window=window,
        centring=Centring((0.0, 0.0, NORTH, 0.0), (1.0, 1.0, 0.1, 1.0)),
        training_range=((30.0, -3.2, NORTH - 0.8, 35.0), (52.0, 3.2, NORTH + 0.8, 45.0)),
        familiarity=Familiarity(5, 2),
    )


@cache
def tracking(
    sensors=tuple(SENSORS),
    commands=tuple(COMMANDS),
):
    """A PI controller of the heat, with a small random network on top."""
    task, generator = _task(sensors, commands), torch.Generator().manual_seed(0)
    logs = _logs(task)
    limits = fit_guard(task, [logs], SAFE, [(HEAT, TARGET)])
    task = replace(task, guard=limits.model_dump())
    net = TrackingPolicy.for_task(task, [8], generator, errors=1, wraps=False, has_state=True)
    net.errors.weights[[HEAT, TARGET], 0] = torch.tensor([1.0, -1.0])
    spreads, centres = torch.std_mean(net.raw_features(logs.observations), 0)
    spreads[-3:], centres[-3:] = 1, 0
    net.normaliser.set(centres, spreads)
    net.commands.set(torch.tensor([40.0, 0.0]), torch.tensor([10.0, 0.5]))
    net.linear.data[-3, 0], net.linear.data[-1, 0] = -0.8, -0.5
    net.net.weights[-1].data *= 20
    net.max_change += torch.tensor([40.0, 0.4])
    return net


def choosing():
    """It chooses among -1, 2 and 7, and has no fitted guard, like one of an earlier release."""
    task = _task(SENSORS, ["gear"])
    window = Window(4, 3, angles=(Angle(TURN),))
    choices = {"action_low": (0.0,) * 3, "action_high": (1.0,) * 3, "choices": (-1, 2, 7)}
    task = replace(task, window=window, first_action=-1, **choices)
    net = policy_for(task, [8], torch.Generator().manual_seed(1))
    net.net.weights[-1].data[0], net.net.biases[-1].data[1] = torch.tensor([1.0, 0, -1]), 0.5
    net.normaliser.set(torch.tensor([40.0, 0, 0, 40, 0]), torch.tensor([5.0, 0.3, 5, 5, 0.3]))
    return net
