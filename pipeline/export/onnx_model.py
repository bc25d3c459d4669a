"""One step of the model as an ONNX graph, in the user's units."""

import json

import onnx
from torch import Tensor, nn

from ..analysis.plant import Plant
from ..analysis.step import ModelStep
from .graph import traced


class _InUsersUnits(nn.Module):
    def __init__(self, plant: Plant):
        super().__init__()
        self.step = ModelStep(plant.ensemble, plant.limits)
        self._origins, self._units = plant.columns.origins.float(), plant.columns.units.float()

    def forward(
        self, observations: Tensor, actions: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        later, state = self.step((observations - self._origins) / self._units, actions, state)
        return later * self._units + self._origins, state


def to_onnx(plant: Plant) -> onnx.ModelProto:
    """Trace one step. `state` starts as zeros, and input columns come out as they went in."""
    module, task, names = _InUsersUnits(plant), plant.task, plant.columns.names
    widths = {"observations": task.observation_size, "actions": task.action_size}
    widths["state"] = module.step.memory
    model = traced(module, widths, ["next_observations", "next_state"])
    facts = {
        "observation_names": names[: task.observation_size],
        "action_names": names[task.observation_size :],
        "input_names": [names[x] for x in task.state_layout.inputs],
        "action_bounds": [task.action_low, task.action_high],
    }
    facts |= {"period": task.period} if task.period else {}
    onnx.helper.set_model_props(model, {key: json.dumps(x) for key, x in facts.items()})
    return model
