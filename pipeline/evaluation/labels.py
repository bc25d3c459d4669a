"""How the rows of a result are named and ordered for people."""

from collections.abc import Container

LABELS = {
    "milo": "MILO",
    "milo_last": "MILO, last iteration",
    "milo_oracle": "MILO, oracle's pick",
    "bc_expert": "Cloning, expert pairs",
    "bc_offline": "Cloning, offline data",
    "bc_both": "Cloning, both",
    "offline": "Offline data",
    "expert": "Expert",
    "random": "Random actions",
}
POLICIES = ("milo", "bc_expert", "bc_offline", "bc_both")
ONLINE_METRIC = "return.policy"
# Results are ranked by the first that they have. Scores need a simulator and the expert's return.
_MAIN_METRICS = ("score.milo", "return.milo", "imagined.mmd.milo", ONLINE_METRIC)


def main_metric(known: Container[str]) -> str:
    return next((metric for metric in _MAIN_METRICS if metric in known), _MAIN_METRICS[0])
