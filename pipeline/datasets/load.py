"""Read files and folders as one data set."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ..core.config import as_list
from ..core.errors import UnderstudyError, blaming
from ..core.names import is_set_point, without_role
from .assembly.conditions import names_in
from .assembly.names import find_clock
from .assembly.recording import Recording, lacking, matching, read_recording
from .assembly.stretches import chosen_rows
from .config import ColumnsConfig, ColumnsWithMarks, DataConfig
from .episodes import Episodes, Found
from .errors import NoDataError
from .formats.recognise import open_table, read_source
from .join import join
from .sources import Source, find_sources
from .timing.period import on_one_period

_DEFAULTS = DataConfig()
_NAMED = 3  # More files than these go by the name of their folder.
_TABLES = (".csv", ".tsv", ".txt", ".dat", ".parquet")
_TASKS = ("Hopper", "Walker2d", "HalfCheetah", "Ant", "Humanoid", "Swimmer", "Reacher")
_ENVS = {x.lower(): x for x in _TASKS}
# D4RL's `hopper_medium-v2` is a version of the data set, whose task is always of version 2 or 3.
_ENV_IN_NAME = re.compile(rf"(?<![a-z])({'|'.join(_ENVS)})([-_][a-z_-]+)?-(v\d)", re.IGNORECASE)


def _as_signals(sources: Sequence[Source], config: DataConfig) -> Recording | None:
    """Read a folder's tables as one run, if each holds only some of its signals."""
    files = [x for source in sources for x in source.files if x.suffix.lower() in _TABLES]
    is_by_field = any(x.kind == "field_files" for x in sources)
    is_by_name = sources[0].kind == "file" and config.columns.observations
    if len(files) < 2 or not (is_by_field or is_by_name):
        return None
    from .assembly.historian import separate_recording  # Arrow is slow to import.

    tables = {}
    for file in files:
        with suppress(UnderstudyError), _explaining():
            table = open_table(file, config)
            if not is_by_field and not lacking(table.names, config.columns):
                return None
            if config.columns.time or find_clock(table.names):
                tables[file.stem] = table
    if len(tables) < 2:
        return None
    recording = separate_recording(tables, config.columns)
    return None if lacking(recording.signals, config.columns) else recording


@contextmanager
def _explaining() -> Iterator[None]:
    """Turn what a library raises for a bad file into a message."""
    try:
        yield
    except (UnderstudyError, ImportError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise UnderstudyError(str(error.strerror)) from None
    except MemoryError:
        raise UnderstudyError("the data does not fit in this machine's memory") from None
    except Exception as error:  # The libraries' errors for bad content share no base.
        raise UnderstudyError(f"the file is truncated or damaged ({str(error)[:200]})") from None


def _for_file(config: DataConfig, path: Path, is_expert: bool) -> DataConfig:
    """Return the settings for this file, with its own new names and the conditions on its rows."""
    if not (config.columns.rename or config.expert_where or config.exclude):
        return config
    places = [path.as_posix(), path.stem, *path.parts]
    rename: dict[str, Any] = {}
    for key, new in (config.columns.rename or {}).items():
        if isinstance(new, str):
            rename.setdefault(key, new)
        elif any(fnmatchcase(x, key) or fnmatchcase(x, f"*/{key}") for x in places):
            rename |= new
    where = config.expert_where if is_expert else None
    further = [name for text in (where, config.exclude) if text for name in names_in(text)]
    given = dict(config.columns) | {"rename": rename, "further": further}
    columns = ColumnsWithMarks.model_validate(given)
    return config.model_copy(update={"columns": columns, "expert_where": where})


def _with_task(episodes: Episodes, path: Path) -> Episodes:
    """Take the task from the file's name, unless its content states one."""
    if episodes.env_id or not (named := _ENV_IN_NAME.search(path.name)):
        return episodes
    return replace(episodes, env_id=f"{_ENVS[named[1].lower()]}-{'v2' if named[2] else named[3]}")


def _check_set_points(episodes: Episodes, columns: ColumnsConfig) -> None:
    """Refuse a set-point that every file lacks. Some files may, as open-loop tests do."""
    entries = [x for x in as_list(columns.observations or []) if isinstance(x, str)]
    has = {
        x: any(matching(y, episodes.observation_parts) for y in (x, without_role(x)))
        for x in entries
    }
    missing = [x for x in entries if is_set_point(x, columns.set_points) and not has[x]]
    if missing and any(has.values()):
        raise UnderstudyError(f"data.columns.observations names {missing[0]}, which no file has")


def combine(
    readers: Mapping[Source, Callable[[DataConfig], Found]],
    config: DataConfig,
    at_least: float | None = None,
    is_expert: bool = False,
) -> Episodes:
    """Read each source, choose its rows, and join them all on one period."""
    pieces: dict[str, Episodes] = {}
    unread: dict[Source, NoDataError] = {}
    for source, read in readers.items():
        with blaming(source.path):
            try:
                with _explaining():
                    found = read(own := _for_file(config, source.path, is_expert))
            except NoDataError as error:
                unread[source] = error
                continue
            except UnderstudyError as error:
                if not source.is_doubtful or "data.columns." in str(error):
                    raise
                unread[source] = NoDataError(str(error))
                continue
            for part, x in found.items() if isinstance(found, dict) else [("", found)]:
                if kept := chosen_rows(_with_task(x, source.path), own, source.path.name):
                    pieces[f"{source.path}, {part}" if part else str(source.path)] = kept
    # A few files without a run do no harm, but many mean that a setting is wrong.
    failed, count = [x for x in unread if not x.is_doubtful], len(readers) - len(unread)
    if unread and (not count or 2 * len(failed) > count):
        first = next(iter(failed or unread))
        raise unread[first].within(first.path)
    if not pieces:
        given = {"expert_where": is_expert and config.expert_where, "exclude": config.exclude}
        keys = " and ".join(f"data.{key}" for key, condition in given.items() if condition)
        raise UnderstudyError(f"no row is left by {keys}")
    pieces = on_one_period(pieces, config.period, at_least, config.columns, is_expert)
    episodes = join(pieces, config.columns.set_points)
    for source, cause in unread.items():
        episodes.warnings.append(f"{source.path} is left out: {str(cause).splitlines()[0][:200]}")
    if is_expert or not config.expert:  # Otherwise the logs may all be open-loop tests.
        _check_set_points(episodes, config.columns)
    return replace(episodes, marks={}, origin=None)


def load_sources(
    sources: Sequence[Source],
    config: DataConfig = _DEFAULTS,
    at_least: float | None = None,
    is_expert: bool = False,
) -> Episodes:
    """Read the sources. Files with a clock get one period, of `at_least` seconds or more."""
    readers: dict[Source, Callable[[DataConfig], Found]] = {}
    for folder, group in groupby(sources, lambda x: x.path.parent if x.kind == "file" else x.path):
        own = list(group)
        with blaming(folder):
            recording = _as_signals(own, _for_file(config, own[0].path, is_expert))
        if recording:
            readers[replace(own[0], path=folder)] = partial(read_recording, recording)
        else:
            readers |= {source: partial(read_source, source) for source in own}
    return combine(readers, config, at_least, is_expert)


def load_named(
    names: Sequence[str | Path],
    root: Path,
    config: DataConfig,
    at_least: float | None = None,
    is_expert: bool = False,
) -> tuple[str, Episodes]:
    """Return what messages call the data set, and its episodes."""
    sources = find_sources(names, root)
    title = ", ".join(map(str, names if len(sources) > _NAMED else (x.path for x in sources)))
    return title, load_sources(sources, config, at_least, is_expert)


def load_episodes(path: Path, config: DataConfig = _DEFAULTS) -> Episodes:
    """Read a file, a folder or a Minari id."""
    return load_sources(find_sources([path]), config)
