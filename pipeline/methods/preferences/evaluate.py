"""Measure the final policy, and count the feedback that it took."""

from ...core.preferences import Preferences
from ...datasets.store import read_batch
from ..common import evaluate as shared
from ..stage import Stage
from .feedback import PREFERENCES_FILE


def evaluate(stage: Stage) -> None:
    asked = read_batch(stage.outputs.policy.with_name(PREFERENCES_FILE), Preferences)
    shared.evaluate(stage, **asked.counts())
