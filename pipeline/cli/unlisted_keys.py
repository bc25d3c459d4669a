"""Keys that a release's params.yaml listed. DVC's `-S` refuses a key that the file lacks."""

import re

_KEYS = (
    "ensemble.kind",
    "warmstart.log_std",
    "reward.kind",
    "optimize.learner",
    "optimize.inner_steps",
    "optimize.npg.cloning_weight",
)
_SETTING = re.compile(
    rf"^((?:-S|--set-param=)?(?:params\.yaml:)?)(?=(?:{'|'.join(map(re.escape, _KEYS))})=)"
)


def adding_unlisted_keys(arguments: list[str]) -> list[str]:
    """Those of `dvc exp run`, with the `++` that makes it add such a key."""
    return [_SETTING.sub(r"\1++", argument) for argument in arguments]
