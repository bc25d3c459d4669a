"""Sizes that follow from the data. presets.yaml refers to them by name."""

import math
from typing import Any

from ....core.task import Task

_STEP = 32  # Widths are multiples of this, which suits vector instructions.


def sizes_for(task: Task, logged_steps: int, expert_pairs: int) -> dict[str, Any]:
    """Walker2d's 23 columns give widths of 160 and 64, and Humanoid's 62 give 256 and 128."""
    columns = task.observation_size + task.action_size
    model = _STEP * max(5, round(math.sqrt(columns)))
    policy = _STEP * max(2, round(2 * columns / _STEP))
    return {
        "model_widths": [model] * 4,
        "narrow_model_widths": [model - _STEP] * 4,
        "policy_widths": [policy] * 2,
        "cloning_steps": 32 * policy,
        # A few pairs would only be learned by heart, and many are the best thing to clone.
        "expert_weight": round(min(0.3, 2 * expert_pairs / logged_steps), 4),
    }
