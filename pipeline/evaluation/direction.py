"""Whether more of a metric is better, as far as the words in its name tell."""

import re
from typing import Literal

Direction = Literal["higher", "lower"]
# The order matters, since the loss of a reward model is a loss.
_WORDS: dict[Direction, str] = {
    "lower": "loss|error|mmd|distance|uncertainty|ratio|penalty|falls|diverged|failure|seconds|"
    "cost|overall|overshoot|settling|offset|outside|effort|movement|failures",
    "higher": "score|return|reward|success|successes|solved|progress|accuracy|covered|likeness",
}


def direction(metric: str) -> Direction | None:
    # As a share of the logs' errors, or as a term of the objective, a figure is a cost.
    words = set(re.split("[./_]", re.sub("share_of_logs|optimize/likeness", "cost", metric)))
    return next((better for better, known in _WORDS.items() if words & {*known.split("|")}), None)
