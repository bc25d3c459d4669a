"""What OPRL keeps beside its policy, and among its reports."""

from pathlib import Path

from ...project.layout import Outputs


def chosen_clone_path(outputs: Outputs) -> Path:
    return outputs.policy.with_name("bc_preferred.safetensors")


def imagined_plot_path(outputs: Outputs) -> Path:
    return outputs.policy.with_name("imagined.svg")


def reward_metrics_path(outputs: Outputs) -> Path:
    return outputs.reports / "reward.json"


def imagined_metrics_path(outputs: Outputs) -> Path:
    return outputs.reports / "imagined.json"
