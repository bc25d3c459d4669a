"""A finished run's results, and the summary of them that ends it."""

from dataclasses import replace

from ...core.files import read_record
from ...methods.spec import Method, Results
from ...project.console import tell, warn
from ...project.digests import fingerprint
from ...project.layout import Outputs


def read_results(method: Method, outputs: Outputs) -> Results:
    """Read the results, and tag them with a digest of their code, including the user's."""
    settings = (read_record(outputs.settings / f"{name}.json") for name in method.stages)
    code = fingerprint([(x.get("source"), x.get("code")) for x in settings])[:8]
    results = method.results(outputs)
    return replace(results, tags=results.tags | {"understudy.code": code})


def show(results: Results, outputs: Outputs, **more: object) -> None:
    """Print the result and where its files are. An entry of `more` that is false is left out."""
    page = outputs.page.exists() and outputs.page
    found = more | {"Report": outputs.metrics, "Page": page, "Plots": outputs.plots}
    places = "".join(f"  {name:<8}{place}\n" for name, place in found.items() if place)
    tell(f"\n{results.text}\n\n{places}")
    # Warnings are repeated, since the stages that found them may be cached or have scrolled away.
    for warning in results.warnings:
        warn(warning)
