"""The guard, on a heater whose probe fails."""

from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pipeline import TrainedPolicy, UnderstudyError
from pipeline.core.task import Task
from pipeline.core.types import Transitions
from pipeline.core.window import Switch, Window
from pipeline.envs.config import SystemConfig
from pipeline.methods.milo.setup.guard import limits_for
from pipeline.nets.controller import Controller
from pipeline.nets.guard import BRIDGED_STEPS, Fault, Limits, Mode
from pipeline.nets.policy import GaussianPolicy
from pipeline.offline.config import Goal
from tests.export import rig
from tests.export.rig import HEAT, ROOM

pytestmark = pytest.mark.filterwarnings("ignore:The (guard|safe action)")
START, END = 20, 70


@cache
def play(broken=None, count=4, steps=100, is_guarded=True):
    """`broken` gives the reading from the true ones since the fault. The set-point then rises."""
    controller = Controller(rig.tracking(), None if is_guarded else Limits(safe_action=rig.SAFE))
    plant, state, seen, rows = rig.Rig(count, 2), torch.zeros(count, controller.memory), [], []
    for step in range(steps):
        plant.true[:, rig.TARGET] += 3 * (step == START)
        readings = plant.read()
        if broken and START <= step < END:
            seen.append(readings[:, HEAT].copy())
            readings[:, HEAT] = broken(seen)
        with torch.no_grad():
            commands, state, status = controller.step(
                controller.relative(torch.tensor(readings)), state
            )
        plant.step(commands.numpy())
        rows.append((plant.true[:, HEAT].copy(), commands[:, 0].numpy(), status.numpy()))
    return tuple(map(np.array, zip(*rows, strict=True)))


def test_sound_readings_raise_no_alarm_and_change_no_command():
    (_, guarded, status), (_, plain, _) = play(count=100), play(count=100, is_guarded=False)
    assert not status.any() and (guarded == plain).all()


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        (np.nan, Fault.NOT_FINITE),
        (-np.inf, Fault.NOT_FINITE),
        (-9999, Fault.OUT_OF_RANGE),
        (25, Fault.JUMPED),
    ],
)
def test_one_bad_reading_is_bridged_and_forgotten(value, fault):
    _, commands, status = play(lambda seen: value if len(seen) == 1 else seen[-1], steps=30)
    assert (status[START] == [Mode.BRIDGING, fault, 0, 0, 0]).all() and not status[
        START + 1 :
    ].any()
    np.testing.assert_allclose(commands, play()[1][:30], atol=2)


@pytest.mark.parametrize(
    ("broken", "fault"),
    [
        (lambda seen: ROOM + 0.05 * np.sin(len(seen)), Fault.JUMPED),
        (lambda seen: ROOM + (seen[0] - ROOM) * 0.9 ** len(seen), Fault.CONTRADICTS),
        (lambda seen: seen[0], Fault.STUCK),
    ],
)
def test_a_lasting_fault_gives_the_safe_action_until_the_probe_is_back(broken, fault):
    heat, commands, status = play(broken)
    assert heat.max() < 56 < play(broken, steps=END, is_guarded=False)[0].max()
    assert (status[END - 1, :, :2] == [Mode.SAFE, fault]).all() and (commands[END - 1] == 20).all()
    assert not status[-15:].any() and (abs(heat[-1] - play()[0][-1]) < 1).all()


def test_a_real_jump_is_believed_after_the_bridge():
    *_, status = play(lambda seen: seen[-1] + 10, steps=START + BRIDGED_STEPS + 1)
    assert (status[START:-1, :, 0] == Mode.BRIDGING).all() and not status[-1].any()


@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(st.floats(width=32), min_size=1, max_size=6), st.integers(0, 99))
def test_whatever_comes_in_commands_are_finite_and_limited_and_the_state_recovers(junk, seed):
    controller, plant = Controller(rig.tracking()), rig.Rig(16, seed)

    def spoiled(rows):
        values = torch.tensor(plant.draws.choice([*junk, np.nan, 1e30], rows.shape)).float()
        return values.where(torch.tensor(plant.draws.random(rows.shape) < 0.3), rows)

    state, commands = spoiled(torch.zeros(16, controller.memory)), []
    for step in range(45):
        readings = controller.relative(torch.tensor(plant.read()))
        with torch.no_grad():
            command, state, status = controller.step(
                spoiled(readings) if step < 10 else readings, state
            )
        if step < 10:
            commands.append(command.numpy())
        else:  # An operator moves the rig, which shows that its sensors are alive.
            command = torch.tensor([[50.0, 0]]) + torch.tensor([40, 0.9]) * np.sin(step / 3)
            state = controller.with_last_action(command := command.expand(16, -1), state)
        plant.step(command.numpy())
        assert state.isfinite().all()
    assert (np.abs(np.diff(commands, axis=0)) <= np.array([30, 0.4]) + 1e-5).all()
    assert (np.abs(np.array(commands) - [50, 0]) <= [50, 1]).all() and not status.any()


def test_it_takes_over_without_a_bump_and_without_windup():
    policy, plant, manual = TrainedPolicy(rig.tracking()), rig.Rig(), [[20.0, 0.0]]
    for _ in range(40):  # The other controller leaves the heater far too cold.
        first = policy.act(plant.read(), last_action=manual)
        plant.step(manual)
    names = list(policy.state_layout)
    integral = policy._state[0, sum(policy.state_layout[x] for x in names[: names.index("policy")])]
    assert abs(integral) < 0.5 and 20 < first[0, 0] <= 20 + 0.2 * 80 + 1e-4
    for _ in range(40):
        plant.step(policy.act(plant.read()))
    assert abs(plant.true[0, HEAT] - plant.true[0, rig.TARGET]) < 1.5


def test_a_policy_without_logs_gives_its_safe_action_and_python_says_so(generator):
    policy = TrainedPolicy(GaussianPolicy(2, 1, [2], generator))
    with pytest.warns(UserWarning, match="safe action applies: `observation 1` is not finite"):
        actions = policy.act([[1, np.nan], [1, 1]])
    assert actions[0] == 0 != actions[1] and policy.status.tolist() == [[2, 0, 1], [0, 0, 0]]


def test_the_safe_action_is_the_users_or_else_one_that_the_logs_bear_out(generator):
    actions = torch.rand(999, 3, generator=generator) * torch.tensor([40, 2, 1.5]) + torch.tensor(
        [30, -0.7, 0]
    )
    actions[:, 2] = actions[:, 2].round().clamp(max=1)
    rows, ends = torch.rand(999, 1, generator=generator), torch.zeros(999, dtype=torch.bool)
    window = Window(1, 3, switches=(Switch(2, 0.0, 1.0),))
    task = Task(
        "",
        "",
        1,
        (0.0, -2.0, 0.0),
        (100.0, 2.0, 1.0),
        9,
        window=window,
        training_range=((0,), (1,)),
    )

    def limits(**system):
        return limits_for(
            task, SystemConfig(**system), Goal(), [Transitions(rows, actions, rows, ends, ends)]
        )

    assert limits().safe_action == [pytest.approx(50, abs=2), 0, 0]
    assert limits(safe_action=[5, 1, 1]).safe_action == [5, 1, 1]
    assert limits().high == [2] and limits(unchecked=0).high[0] > 1e14
    for wrong, cause in (([0, 3, 0], "lie between"), ([1, 1], "2 values"), (0.5, "on or off")):
        with pytest.raises(UnderstudyError, match=f"system.safe_action.*{cause}"):
            limits(safe_action=wrong)
