"""How the rows of a result are named and ordered for people."""

from collections.abc import Mapping
from typing import Any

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
OPTIMISED, LINEAR_LAW = "optimised", "linear_law"
CANDIDATES = {
    OPTIMISED: "the optimised policy",
    LINEAR_LAW: "a linear law with integral action",
    "linear": "a linear fit of the expert's actions",
    "bc_expert": "a clone of the expert pairs",
    "bc_both": "a clone of the expert pairs and the logs",
    "bc_offline": "a clone of the logs",
    "warmstart": "the clone that optimisation began from",
}
_OPTIMISED = OPTIMISED, LINEAR_LAW
POLICIES = ("milo", "bc_expert", "bc_offline", "bc_both")
ONLINE_METRIC = "return.policy"


def labels_of(metrics: Mapping[str, Any]) -> dict[str, str]:
    """The key `milo` stands for whatever was delivered, but a clone is never called MILO."""
    is_clone = metrics.get("verdict", {}).get("delivered", OPTIMISED) not in _OPTIMISED
    return LABELS | ({"milo": "Delivered clone"} if is_clone else {})
