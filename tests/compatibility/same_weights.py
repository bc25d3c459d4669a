"""Whether two commits train the same weights, byte for byte. It is no test: CPUs round differently.

./run python -m tests.compatibility.same_weights OLD NEW [--default]

It compares a tiny run of every method, or with --default the default run.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.compatibility.tiny_runs import check_out


def content(path):
    """Without the header of weights, whose version and descriptions may grow."""
    raw = path.read_bytes()
    return raw[8 + int.from_bytes(raw[:8], "little") :] if path.suffix == ".safetensors" else raw


def trained(commit, flags):
    with tempfile.TemporaryDirectory() as scratch:
        project = check_out(commit, Path(scratch, "project"))
        command = [sys.executable, "-m", "tests.compatibility.tiny_runs", *flags]
        subprocess.run(command, cwd=project, check=True, stdout=sys.stderr)
        files = (x for kind in ("safetensors", "h5") for x in project.glob(f"data/**/*.{kind}"))
        # The selection scores are in this curve, and could change without changing a weight.
        files = [*files, project / "reports/curves/optimize.csv"]
        return {str(x.relative_to(project)): content(x) for x in files if "teachers" not in x.parts}


if __name__ == "__main__":
    old, new = (trained(commit, sys.argv[3:]) for commit in sys.argv[1:3])
    different = sorted(name for name in old | new if old.get(name) != new.get(name))
    print(*different, f"{len(different)} of {len(old | new)} files differ", sep="\n")
    sys.exit(bool(different))
