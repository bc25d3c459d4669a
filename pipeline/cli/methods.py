"""`understudy methods`."""

from typing import get_args

from ..methods import registry
from ..methods.spec import Need
from ..project.console import aligned


def methods() -> None:
    """List the methods, and what each needs."""
    rows = [["Method", *map(str.title, get_args(Need)), "What it is"]]
    notes = []
    for method in registry.methods():
        needs = ("yes" if need in method.needs else "-" for need in get_args(Need))
        rows.append([", ".join(method.other_names) or method.name, *needs, method.title])
        named = (method.usual_learner, *method.other_names.values())
        notes += [f"{method.name}-{x}" for x in method.learners if x not in named]
    print(f"{aligned(rows)}\n\nWith another learner: {', '.join(notes)}")
    print("Train one with `understudy train METHOD --logs ... --expert ... --task ...`.")
