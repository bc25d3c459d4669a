"""The manual's commands and examples, and the files that they name."""

import json
import re
import shlex
from string import Template

import numpy as np
import pandas as pd

from pipeline.project import layout
from pipeline.project.validation import overlay, read_yaml
from tests.projects import ROOT, SIZES, set_params

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def commands(page):
    """Each `./run` line of its shell blocks and tables, as words."""
    text, variables = page.read_text("utf-8"), {}
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).replace("\\\n", "").splitlines()
    for line in lines + re.findall(r"`(\./run understudy (?:train|node)[^`]*)`", text):
        words = shlex.split(Template(line).safe_substitute(variables), comments=True)
        if len(words) == 1 and "=" in words[0]:
            variables.update([words[0].split("=", 1)])
        elif words[:1] == ["./run"] and "&&" not in words:
            yield tuple(words[1:])


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def shrink(project):
    """Every method's params, to the tiny sizes."""
    set_params(project, {"data.labelling.steps": 5})
    for name in SIZES.keys() - {"main"}:
        file = project / layout.params_of(name)
        # The first release, which tiny.yaml also drives, has no such key.
        delivery = {"delivery": {"episodes": 2}} if name == "impala" else {}
        file.write_text(json.dumps(overlay(read_yaml(file), SIZES[name] | delivery)))


def write_data(project, task, has_names=False):
    """Random steps, in the files that the manual names."""
    draws = np.random.default_rng(0)
    width = {"CartPole-v1": 4, "MountainCar-v0": 2}.get(task, 3)
    actions = draws.uniform(-2, 2, 400) if width == 3 else draws.integers(2, size=400)
    observations, ends = draws.uniform(-0.05, 0.05, (400, width)), np.arange(400) % 50 == 49
    np.savez(project / "shown.npz", observations=observations, actions=actions, timeouts=ends)
    np.savez(project / "states.npz", observations=observations, timeouts=ends)
    states = pd.DataFrame(observations).add_prefix("obs_").assign(episode=np.arange(400) // 50)
    if has_names:
        states.columns = ["obs_level", "obs_level_target", "obs_tilt", "episode"]
    states.to_csv(project / "states.csv", index=False)
    states.assign(action=actions).to_csv(project / "shown.csv", index=False)
    logs = states.assign(action=actions, reward=-(actions**2))
    (project / "logs").mkdir()
    for name, rows in {"logs": logs, "logs/first": logs[:200], "logs/second": logs[200:]}.items():
        rows.to_csv(project / f"{name}.csv", index=False)
