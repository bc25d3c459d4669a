"""Digests of the code that a stage imports, so that an edit reruns just what it can affect."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

import grimp
from grimp.exceptions import SourceSyntaxError

from ...core.errors import UnderstudyError
from ...core.files import sha256
from ...methods.spec import Method, Shares
from ...project.digests import fingerprint
from ...project.layout import PACKAGE
from ..driver.dvc_files import stage_bodies

# These modules only show or record results, so digests leave out them and what only they import.
_WITHOUT_EFFECT = tuple(
    f"{PACKAGE}.{x}"
    for x in (
        "project.console",
        "runtime.driver.output_files",
        "runtime.driver.process",
        "runtime.locks",
        "runtime.tracking",
    )
)


def _root() -> Path:
    return Path() if Path(PACKAGE).is_dir() else Path(__file__).parents[3]


@cache
def _graph(*packages: str) -> grimp.ImportGraph:
    try:
        return grimp.build_graph(*packages, exclude_type_checking_imports=True, cache_dir=None)
    except SourceSyntaxError as error:
        raise UnderstudyError(str(error)) from None


@cache
def imported_files(*modules: str) -> list[str]:
    """List the files that may hold these modules, all that they import, and their packages."""
    graph = _graph(*sorted({PACKAGE, *(x.partition(".")[0] for x in modules)}))
    known, found, waiting = graph.modules, set[str](), set(modules)
    while waiting:
        found.add(module := waiting.pop())
        imported = graph.find_modules_directly_imported_by(module) if module in known else ()
        waiting |= {x for x in imported if x not in found and not x.startswith(_WITHOUT_EFFECT)}
    names = [module.split(".") for module in found]
    files = {"/".join(x) + ".py" for x in names}
    files |= {"/".join([*x[:n], "__init__.py"]) for x in names for n in range(1, len(x) + 1)}
    return sorted(files)


def _source_digests(groups: Mapping[str, Collection[str]]) -> dict[str, str]:
    """Return a digest for each group of modules. A file that several import is read only once."""
    files, root = {name: imported_files(*x) for name, x in groups.items()}, _root()
    paths = {file: root / file for file in set().union(*files.values())}
    digests = {file: sha256(path) for file, path in paths.items() if path.is_file()}
    return {
        name: fingerprint({x: digests[x] for x in files[name] if x in digests}) for name in files
    }


def source_digest(modules: Collection[str]) -> str:
    return _source_digests({"": modules})[""]


def _references(method: Method) -> dict[str, str]:
    return {**method.stages, "plot": method.figures}


def stage_modules(method: Method, scripts: bool = True) -> dict[str, list[str]]:
    """Map each stage to the modules of its recipe and of the script that its dvc.yaml starts."""
    modules = {name: [method.module_of(x)] for name, x in _references(method).items()}
    modules["plot"] += [method.module_of(method.page)] if method.page else []
    for name, body in stage_bodies(method.outputs().pipeline).items() if scripts else ():
        modules.get(name, []).extend(re.findall(r"-m (stages\.\S+)", str(body["cmd"])))
    return modules


def with_sources(method: Method, shares: Shares, scripts: bool = True) -> Shares:
    references, digests = _references(method), _source_digests(stage_modules(method, scripts))
    return shares | {
        name: shares.get(name, {}) | {"source": fingerprint(references[name], digest)}
        for name, digest in digests.items()
    }
