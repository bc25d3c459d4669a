"""Resolve the params: presets override the defaults, and the user's values override both."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ...core.config import Config
from ...core.errors import UnderstudyError, blaming
from ...envs.config import preset_named
from ...methods.milo.settings import PRESETS
from ...methods.params import Params
from ...methods.spec import Method, Request, Shares, learners_of
from ...methods.stage import Inputs
from ...project import layout
from ...project.validation import read_yaml, validate

if TYPE_CHECKING:
    from ...core.task import Task

Layers = dict[str, dict[str, Any]]
Files = Mapping[Path, Mapping[str, Any]]  # It maps each params file to its content.


class Presets(Config):
    """This is the content of a method's presets.yaml. Later sections override earlier ones."""

    learners: Layers = {}
    all: dict[str, Any] = {}
    actions: dict[Literal["discrete", "continuous"], dict[str, Any]] = {}
    tasks: dict[str, Layers] = {}
    traits: Layers = {}


def resolve_params(given: Mapping[str, Any], source: Path) -> Params:
    chosen, presets = validate(Params, source, given), read_yaml(PRESETS)
    if chosen.task and chosen.has_simulator and not preset_named(chosen.task):
        from ...envs.registry import check_registered  # Gymnasium is slow to import.

        with blaming(f"{source}: task"):
            check_registered(chosen.task)
    if chosen.monitor.every and not chosen.has_simulator:
        raise UnderstudyError(f"{source}: monitor.every: should be 0, since there is no simulator")
    examples = presets["teachers"] if chosen.data.expert is None else {}
    amounts = presets["tasks"].get(preset_named(chosen.task), {})
    return validate(Params, source, examples, amounts, presets["presets"][chosen.preset], given)


def check_device(device: str) -> None:
    if device == "cuda":
        import torch  # This import takes seconds, and the module runs before every `dvc repro`.

        if not torch.cuda.is_available():
            raise UnderstudyError(f"{layout.PARAMS}: device: is cuda, but PyTorch finds no GPU")


def require_learners(names: Sequence[str], kind: type[Config], source: Path) -> None:
    if not names:
        choices = learners_of(kind)
        usual = "ppo" if "ppo" in choices else choices[-1]
        raise UnderstudyError(
            f"{source}: learners: is empty. List one or more of {', '.join(choices)} there, give "
            f"`dvc exp run` -S '{source}:learners=[{usual}]', or use `understudy train`"
        )


def _sections(presets: Presets, learner: str, task: "Task | None") -> list[Mapping[str, Any]]:
    """Return the presets that apply to this learner and task, weakest first, without `traits`."""
    name = task.env_id.rpartition(":")[2] if task else ""
    tuned = next((x for start, x in presets.tasks.items() if name.startswith(start)), {})
    actions = presets.actions.get("discrete" if task and task.is_discrete else "continuous", {})
    own = presets.learners.get(learner, {})
    return [own, presets.all, actions, tuned.get("all", {}), tuned.get(learner, {})]


def apply_presets(
    method: Method, learner: str, task: "Task | None", given: Mapping[str, Any], source: Path
) -> Config:
    files = {path: validate(Presets, path, read_yaml(path)) for path in method.presets}
    sections = {path: _sections(presets, learner, task) for path, presets in files.items()}
    for path, presets in files.items():  # This blames a wrong key on its own file.
        validate(method.config, path, *sections[path], *presets.traits.values())
    layers = [layer for section in zip(*sections.values(), strict=True) for layer in section]
    traits = {*method.traits(validate(method.config, source, *layers, given), learner)}
    traits |= {"pictures"} if task and task.image_shape else set()
    layers += [x for file in files.values() for trait, x in file.traits.items() if trait in traits]
    return validate(method.config, source, *layers, given)


def checked(request: Request, source: Path) -> Request:
    if conflicts := list(request.method.conflicts(request)):
        raise UnderstudyError("\n".join(f"{source}: {x}" for x in conflicts))
    return request


def configure(
    method: Method, learner: str, task: "Task", given: Mapping[str, Any], source: Path | None = None
) -> Any:
    """Return one learner's checked config, for a task that already exists."""
    config = apply_presets(method, learner, task, given, source := source or method.params_file)
    return checked(Request(method, learner, Params(), given, config, [task]), source).config


def requests(
    method: Method, params: Params, given: Mapping[str, Any], inputs: Inputs | None = None
) -> list[Request]:
    """Return a checked request for each learner. `given` is the content of the method's params."""
    source, inputs = method.params_file, inputs or Inputs()
    if method.learners:
        chosen: Any = validate(method.config, source, given)
        require_learners(chosen.learners, method.config, source)
        tasks = method.tasks(params, chosen)
        first = next(iter(tasks), None)
        configs = {x: apply_presets(method, x, first, given, source) for x in chosen.learners}
    else:
        tasks, configs = (), {"": params}
    if "device" in (*method.reads, *method.config.model_fields):
        check_device(params.device)
    found = (Request(method, x, params, given, configs[x], tasks, inputs) for x in configs)
    return [checked(request, source) for request in found]


def resolve(method: Method, files: Files, inputs: Inputs | None = None) -> dict[str, Shares]:
    """Return each stage's settings, by learner."""
    params = resolve_params(files[layout.PARAMS], layout.PARAMS)
    found = requests(method, params, files[method.params_file], inputs)
    return {request.learner: method.shares(request) for request in found}


def read_files(method: Method) -> Files:
    return {path: read_yaml(path) for path in (layout.PARAMS, method.params_file)}
