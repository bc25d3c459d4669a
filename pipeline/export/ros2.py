"""A policy as a ROS 2 package, whose node uses the topics and joints of the bags."""

import json
from pathlib import Path

from ..core.errors import UnderstudyError
from .description import Column, Description
from .onnx_file import graph_of
from .text import identifiers, render, write_files


def _paths(known: list[Column], topic: str) -> list[str]:
    """Keep a bag's topics and fields, and give other columns places in a Float64MultiArray."""
    if all(x.name.startswith("/") for x in known):
        return [x.name for x in known]
    return [f"{topic}/data/{place}" for place in range(len(known))]


def write_ros2(policy: Description, folder: Path) -> list[Path]:
    if not policy.period:
        raise UnderstudyError("a node needs the seconds between steps. Train with data.period")
    if folder.is_file() or (any(folder.glob("*")) and not (folder / "package.xml").exists()):
        raise UnderstudyError(f"{folder}: this exists already, and is no ROS 2 package")
    (name,), controller = identifiers([folder.resolve().name]), policy.controller
    # Only a set-point may stay silent. Any other topic that does so may be a dead sensor.
    settings = {
        "period": policy.period,
        "observations": _paths(policy.observations, f"/{name}/observations"),
        "origins": [x.origin for x in policy.observations],
        "sent_on_change": [
            place in controller.window.inputs and x.name in policy.unwatched
            for place, x in enumerate(policy.observations)
        ],
        "actions": _paths(policy.actions, f"/{name}/actions"),
        "choices": policy.actor.choices,
        "hands_over": controller.watches,
    }
    files: dict[str, str | bytes] = {
        x: render(f"ros2/{x}", name=name, notes=policy.notes())
        for x in ("package.xml", "setup.py", "setup.cfg")
    }
    files |= {
        f"resource/{name}": "",
        f"{name}/__init__.py": "",
        f"{name}/node.py": render("ros2/node.py", name=name),
        f"{name}/settings.json": json.dumps(settings, indent=2),
        f"{name}/policy.onnx": graph_of(policy, policy.outputs).SerializeToString(),
    }
    return write_files({folder / x: data for x, data in files.items()}, [folder / "package.xml"])
