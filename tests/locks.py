"""`./run python -m tests.locks` resolves the locks for every Python and system that `run` accepts.

With `--renew` it first rewrites them from pyproject.toml. Further options go to `uv pip compile`.
"""

import os
import re
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.project.packages import find_uv, read_lock

PROJECT = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))
PYTHONS = re.search(r'pythons="(.*)"', Path("run").read_text("utf-8"))[1].split()
SYSTEMS = ("x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin")
# What each has in its main part, and what it lacks. Meta-World needs an older MuJoCo.
LOCKS = {
    "requirements.lock": ([], ["metaworld", "timm"]),
    "requirements-metaworld.lock": (["metaworld"], ["metaworld", "timm", "dm-control"]),
}
HEADER = "# Exact versions for ./run. A comment names the extras that alone need a package.\n"
OF_TORCHS_BUILD = ("nvidia-", "cuda-", "triton=")
PURE_PYTHON_SOURCE = "antlr4-python3-runtime"  # It has no wheel, and needs no compiler.


def resolve(requirements, *options):
    """By name, each package's line."""
    found = subprocess.run(
        [find_uv(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate", *options],
        input="\n".join(requirements),
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"},
        stdout=subprocess.PIPE,
        text=True,
    )
    if found.returncode:
        sys.exit(f"No resolution with {' '.join(options)}")
    lines = Path(options[-1]).read_text() if "-o" in options else found.stdout
    return {
        x.partition("==")[0]: x for x in lines.splitlines() if not x.startswith(OF_TORCHS_BUILD)
    }


def renew(lock, options):
    (included, lacking), optional = LOCKS[lock], PROJECT["project"]["optional-dependencies"]
    main = PROJECT["project"]["dependencies"] + [x for name in included for x in optional[name]]
    extras = {name: needs for name, needs in optional.items() if name not in lacking}
    # The tests use every extra.
    dev = [x for needs in (*extras.values(), PROJECT["dependency-groups"]["dev"]) for x in needs]
    extras |= {"dev": dev, "uv": ["uv"]}
    everywhere = ("--universal", "--python-version", PYTHONS[0], "--fork-strategy", "fewest")
    with TemporaryDirectory() as folder:
        # uv keeps the versions that its output already has, unless it is told to upgrade.
        (versions := Path(folder, "versions.txt")).write_text(Path(lock).read_text())
        lines = resolve([*main, *dev, "uv"], *everywhere, *options, "-o", str(versions))
        base, *more = (
            resolve(main + x, *everywhere, "-c", str(versions)) for x in ([], *extras.values())
        )
    for name in lines.keys() - base:
        lines[name] += "  # " + " ".join(
            x for x, has in zip(extras, more, strict=True) if name in has
        )
    Path(lock).write_text(HEADER + "\n".join(lines.values()) + "\n")


def check(lock):
    """A dry run with wheels only, which may need no package that the lock lacks."""
    pins = read_lock(lock)
    for python, system in product(PYTHONS, SYSTEMS):
        if "metaworld" in lock and python == "3.14":  # `run` refuses that.
            continue
        wheels = ("--only-binary", ":all:", "--no-binary", PURE_PYTHON_SOURCE)
        found = resolve(pins, "--python-version", python, "--python-platform", system, *wheels)
        if missing := found.keys() - {pin.partition("==")[0] for pin in pins}:
            sys.exit(f"{lock} lacks {', '.join(missing)} for Python {python} on {system}")
        print(f"{lock}: {len(found)} packages for Python {python} on {system}")


if __name__ == "__main__":
    for lock in LOCKS:
        if sys.argv[1:2] == ["--renew"]:
            renew(lock, sys.argv[2:])
        check(lock)
