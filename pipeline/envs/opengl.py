"""Choose how MuJoCo draws. It must be settled before MuJoCo is imported."""

import os
import subprocess
import sys

# It runs in another process, since a missing driver can abort one.
_PROBE = (
    "import mujoco; mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>'), 8, 8).render()"
)


def choose_opengl() -> str | None:
    """Set MUJOCO_GL to a way that works. If there is none, return what to install."""
    given = os.environ.get("MUJOCO_GL")
    ways = [given] if given else ["egl", "osmesa", "glfw"] if sys.platform == "linux" else ["glfw"]
    for way in ways:
        probe = subprocess.run(
            [sys.executable, "-c", _PROBE], env=os.environ | {"MUJOCO_GL": way}, capture_output=True
        )
        if probe.returncode == 0:
            os.environ["MUJOCO_GL"] = way
            return None
    os.environ["MUJOCO_GL"] = "disable"
    return (
        f"MuJoCo finds no OpenGL to draw with (MUJOCO_GL tried: {', '.join(ways)}). "
        "On Debian or Ubuntu: sudo apt install libosmesa6, and leave MUJOCO_GL unset"
    )
