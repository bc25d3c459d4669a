"""The end of every method's run: its MLflow row, its result, and where everything is."""

from collections.abc import Mapping

from ...core.files import read_record
from ...methods.spec import Method, Results
from ...project.console import warn
from ...project.digests import fingerprint
from ...project.layout import Outputs
from ..driver.resume import remove_spent_folders
from .experiment_row import track


def source_tag(method: Method, outputs: Outputs) -> dict[str, str]:
    """Of the code that its results depend on, the user's own included."""
    settings = (read_record(outputs.settings / f"{name}.json") for name in method.stages)
    return {
        "understudy.code": fingerprint([(x.get("source"), x.get("code")) for x in settings])[:8]
    }


def places(outputs: Outputs, **more: object) -> str:
    found = {
        "Policy": outputs.policy.exists() and outputs.policy,  # A planner may have none.
        "Data": any(outputs.data_sets.glob("*.h5")) and outputs.data_sets,
        "Report": outputs.metrics,
        "Page": outputs.page.exists() and outputs.page,
        "Plots": outputs.plots,
    }
    return "".join(f"  {name:<8}{place}\n" for name, place in (found | more).items() if place)


def show_and_track(results: Results, outputs: Outputs, tags: Mapping[str, str]) -> None:
    remove_spent_folders()
    tracked = track(results.params, results.metrics, outputs, results.tags | dict(tags))
    print(f"\n{results.text}\n\n{places(outputs, MLflow=tracked)}", flush=True)
    # Said again here, since the stages that found them may have been cached or scrolled away.
    for warning in results.warnings:
        warn(warning)
