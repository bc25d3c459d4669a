"""Settings of the user's own system, and the names of the preset tasks."""

from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from ..core.config import Config, Count, OneOrMore, Positive, Whole

PRESET_IDS = {
    "hopper": "Hopper-v5",
    "walker2d": "Walker2d-v5",
    "halfcheetah": "HalfCheetah-v5",
    "ant": "Ant-v5",
    "humanoid": "Humanoid-v5",
    "pendulum": "Pendulum-v1",
}
# These observe only positions and velocities.
PRESET_KWARGS = {
    "ant": {"include_cfrc_ext_in_observation": False},
    "humanoid": {
        f"include_{part}_in_observation": False
        for part in ("cinert", "cvel", "qfrc_actuator", "cfrc_ext")
    },
}


def preset_named(task: str | None) -> str | None:
    """Return the preset of this name, or the one that this Gymnasium id makes without kwargs."""
    by_id = {env_id: name for name, env_id in PRESET_IDS.items() if name not in PRESET_KWARGS}
    return task if task in PRESET_IDS else by_id.get(task or "")


class Bound(Config):
    """An episode goes on while this observation column stays strictly between low and high."""

    column: Whole | str  # its number from 0, or its name
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low should be below high")
        return self


class SystemConfig(Config):
    """Whatever is null comes from the preset, else from the simulator, else from the data."""

    simulator: bool = True  # false never runs the task's simulator.
    kwargs: dict[str, JsonValue] = {}  # Arguments for the environment.
    horizon: Count | None = None  # Episode time limit, in steps.
    healthy: list[Bound] | None = None  # Bounds on observations; [] means no termination.
    # Termination function, as module:function.
    terminated: Annotated[str, Field(pattern=".+:.+")] | None = None
    discrete: bool | None = None  # Whether actions are discrete.
    action_low: OneOrMore[float] | None = None  # One bound, or one per column.
    action_high: OneOrMore[float] | None = None
    action_rate: OneOrMore[Positive] | None = None  # Slew rate limit, per second.
    # The command while a sensor fault lasts: one value, or one per column.
    safe_action: OneOrMore[float] | None = None
    # Observation columns that the guard only requires to be finite.
    unchecked: OneOrMore[Whole | str] | None = None
    # Earlier steps that the model and the policy see (frame stacking); null is automatic.
    history: Annotated[Whole, Field(le=64)] | None = None
    # Exogenous observation columns, such as set-points.
    inputs: OneOrMore[Whole | str] | None = None
    # Columns that wrap around, or {column: full turn}.
    angles: OneOrMore[Whole | str] | dict[Whole | str, Positive] | None = None
