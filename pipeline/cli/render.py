"""`understudy render`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError
from ..core.files import read_json, read_record
from ..project import layout
from ..project.console import heartbeat, tell, warn, with_progress
from ..runtime.records.index import find_run
from ..runtime.records.rounds import require_main_method
from .options import RunName


@heartbeat("render")
def render(
    output: Annotated[
        Path | None, Argument(help="A .gif, or with ffmpeg an .mp4 [default: video.gif]")
    ] = None,
    name: RunName = None,
    steps: Annotated[int, Option(min=1, max=100_000, help="Steps of the task to show")] = 300,
    size: Annotated[int, Option(min=32, max=1024, help="Each panel's side in pixels")] = 240,
    seed: Annotated[int, Option(min=0, help="Of the start state")] = 0,
    named_output: Annotated[
        Path | None, Option("--output", "-o", help="The same as OUTPUT")
    ] = None,
) -> None:
    """Write a video of the expert, the best cloning baseline and MILO side by side."""
    from ..envs.opengl import choose_opengl
    from ..evaluation.video import check_writable, side_by_side, write_video

    check_writable(output := named_output or output or Path("video.gif"))
    require_main_method(run := find_run(name), "a video")
    tell(run.describe())
    outputs = run.outputs
    metrics, settings = read_json(outputs.metrics), read_record(outputs.settings / "prepare.json")
    if "imagined" in metrics:
        raise UnderstudyError("a video needs a simulator, and this run had none")
    opengl_fault = choose_opengl()

    from ..core.config import as_list
    from ..datasets.config import DataConfig
    from ..datasets.load import load_sources
    from ..datasets.sources import find_sources
    from ..envs.camera import Camera
    from ..envs.config import preset_named
    from ..evaluation.labels import POLICIES, labels_of
    from ..methods.common.collection import read_expert
    from ..methods.common.prepared_task import load_task
    from ..nets.stored_actors import read_actor

    task, data = load_task(settings, root=run.folder), DataConfig.model_validate(settings["data"])
    camera = Camera(task, size, steps, seed, opengl_fault)
    films = {}
    if not settings.get("has_expert", True):
        tell("This run had a goal and no expert, so the video shows none.")
    elif data.expert is None:
        teachers = layout.TEACHERS / str(preset_named(settings["task"]))
        films["Expert"] = camera.film(read_expert(teachers))
    elif camera.can_replay:
        sources = find_sources(as_list(data.expert), layout.workspace())
        expert = load_sources(sources, data, is_expert=True)
        first_episode = expert.observations[: expert.lengths[0]]
        films["Recorded expert"] = camera.replay(first_episode, expert.rewards)
    else:
        warn(f"the expert is left out: {task.env_id} cannot be posed from recorded observations")
    returns = {x: metrics["return"][x] for x in POLICIES[1:] if metrics["return"][x] is not None}
    for shown in (*sorted(returns, key=returns.__getitem__)[-1:], "milo"):
        policy = read_actor(run.folder / layout.policy_path(shown))
        films[labels_of(metrics)[shown]] = camera.film(policy)
    frames = with_progress("render", side_by_side(films, size), camera.frames, "frame")
    with closing(camera):
        write_video(output, frames, camera.frames_per_second)
    tell(f"Wrote {output}")
