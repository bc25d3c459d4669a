"""Films side by side, written as a GIF or, through ffmpeg, as any other kind of video."""

import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from ..core.errors import UnderstudyError
from ..core.files import atomic_path

_CAPTION_HEIGHT = 20


def check_writable(path: Path) -> None:
    if path.suffix not in (".gif", ".mp4", ".webm"):
        raise UnderstudyError(f"{path}: the name must end in .gif, .mp4 or .webm")
    if path.suffix != ".gif" and not shutil.which("ffmpeg"):
        raise UnderstudyError(
            f"{path}: this needs ffmpeg (sudo apt install ffmpeg); a .gif does not"
        )


def side_by_side(films: Mapping[str, Iterable[Any]], size: int) -> Iterator[Image.Image]:
    """Join films of pictures with their returns so far. One that has ended stays, darkened."""
    shown: dict[str, tuple[Image.Image, str]] = {}
    # Video codecs need even sides.
    width, height = (-(-side // 2) * 2 for side in (size * len(films), size + _CAPTION_HEIGHT))
    for moments in zip_longest(*films.values()):
        frame = Image.new("RGB", (width, height))
        for place, (name, moment) in enumerate(zip(films, moments, strict=True)):
            if moment:
                picture, total = moment
                caption = name if total is None else f"{name}: {total:z.0f}"
                shown[name] = ImageOps.pad(Image.fromarray(picture), (size, size)), caption
            panel, caption = shown[name]
            panel = ImageEnhance.Brightness(panel).enhance(1 if moment else 0.5)
            frame.paste(panel, (place * size, _CAPTION_HEIGHT))
            start = ((place + 0.5) * size, _CAPTION_HEIGHT / 2)
            ImageDraw.Draw(frame).text(start, caption, anchor="mm", font_size=13)
        yield frame


def _encode(path: Path, kind: str, frames: Iterator[Image.Image], rate: float) -> bool:
    """Pipe the frames through ffmpeg, and tell whether it succeeded."""
    first = next(frames)
    source = f"-f rawvideo -pix_fmt rgb24 -s {first.width}x{first.height} -r {rate} -i -"
    command = [
        *f"ffmpeg -loglevel error {source} -pix_fmt yuv420p -f {kind}".split(),
        f"file:{path}",
    ]
    with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin
        ffmpeg.stdin.writelines(frame.tobytes() for frame in chain([first], frames))
    return not ffmpeg.returncode


def write_video(path: Path, frames: Iterator[Image.Image], frames_per_second: float) -> None:
    with atomic_path(path) as partial:
        if path.suffix == ".gif":
            first, duration = next(frames), round(1000 / frames_per_second)
            first.save(
                partial, "GIF", save_all=True, append_images=frames, duration=duration, loop=0
            )
        elif not _encode(partial, path.suffix[1:], frames, frames_per_second):
            raise UnderstudyError(f"{path}: ffmpeg failed; its message is above")
