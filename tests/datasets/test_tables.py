"""CSV files as people really save them."""

import numpy as np
import pandas as pd
import pytest

from pipeline.core.errors import UnderstudyError
from pipeline.datasets.config import DataConfig
from pipeline.datasets.load import load_episodes
from tests.toy import pairs, warned

CLEAN = """obs_0,obs_1,action,reward,done
0.5,-1.25,0.1,1,False
1.5,2000,0.2,2.5,True
2.5,3,0.3,4,False
3.5,4,0.4,8,True
"""
LINES = CLEAN.splitlines()


def load(tmp_path, text, **columns):
    (tmp_path / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_episodes(tmp_path / "log.csv", DataConfig.model_validate({"columns": columns}))


def each_line(change):
    return "\n".join(change(number, line) for number, line in enumerate(LINES))


def european(text):
    return text.replace(",", ";").replace(".", ",")


SAVED_AS = {
    "clean": CLEAN,
    "a minus in brackets": european(CLEAN).replace("-1,25", "(1,25)"),
    "a minus behind": CLEAN.replace("-1.25", "1.25-"),
    "utf-16": CLEAN.encode("utf-16"),
    "commas between thousands": CLEAN.replace("2000", '"2,000"'),
    "points between thousands": european(CLEAN).replace("2000", "2.000"),
    "fixed spaces between thousands": european(CLEAN).replace("2000", "2\u00a0000,0"),
    "line breaks in the header": CLEAN.replace("obs_0,obs_1", '"obs\n0","obs\r\n1"'),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": european(CLEAN),
    "quoted decimal commas": each_line(lambda _, x: '"' + european(x).replace(";", '","') + '"'),
    "tabs and decimal commas": european(CLEAN).replace(";", "\t"),
    "aligned with spaces": " " + CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces around commas": CLEAN.replace(",", " , "),
    "upper case": CLEAN.upper(),
    "other spellings": CLEAN.replace(LINES[0], "State[0],State[1],Act,Rew,Terminated"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of commas": CLEAN.replace("\n", "\n,,,,\n"),
    "a title": "Robot log, run 3\n\n" + CLEAN,
    "a padded title": "State of the robot,,,,\nExported,2026,,,\n" + CLEAN,
    "a title that is a field": "Observations\n" + european(CLEAN),
    "settings as a title": "Run,3,Seed,5\n" + CLEAN,
    "a year as a title": "2026\n" + CLEAN,
    "excel's hint": "sep=;\n" + european(CLEAN),
    "numpy's header": "# " + CLEAN,
    "an unnamed index": each_line(lambda n, x: f"{n or ''},{x}"),
    "a named index": each_line(lambda n, x: f"{n or 'index'},{x}"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "a typographic minus": CLEAN.replace("-", "\u2212"),
    "an exponent": CLEAN.replace("2000", "2E+03"),
    "flags as numbers": CLEAN.replace("False", "0").replace("True", "1.0"),
    "notes in latin-1": each_line(lambda n, x: f"{x},{'é' if n else 'note'}").encode("latin-1"),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_the_result_is_the_clean_one(tmp_path, text):
    episodes = load(tmp_path, text)
    assert pairs(episodes) == [[0.5, -1.25, 1.5, 2000], [2.5, 3, 3.5, 4]]
    assert episodes.actions[:, 0].tolist() == pytest.approx([0.1, 0.2, 0.3, 0.4])
    assert episodes.returns().tolist() == [3.5, 12]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2000", ""), "line 3, column 'obs_1' is blank"),
        ("Title\n\n" + CLEAN.replace("2000", "n/a"), "line 5, column 'obs_1' is 'n/a'"),
        (CLEAN.replace("2000", "1e39"), "line 3, column 'obs_1' is '1e.?39'"),
        ("obs;act\n1,500;2\n2,250;1\n", "1,500 may stand for .*data.columns.decimal"),
        (CLEAN.replace(".", ","), "line 2 has more cells than the 5 columns"),
        (each_line(lambda n, x: f"{n},{x}" if n else x), "line 2 has more cells"),
        (CLEAN[:-8], "line 5, column 'reward' is blank"),
        (CLEAN + CLEAN, "line 6, column 'obs_0' is 'obs_0'"),
        (CLEAN.replace("obs_1", "OBS_0"), "the same column: obs_0, OBS_0"),
        (CLEAN.replace("obs_1", "obs_0"), "several columns are named obs_0"),
        (
            CLEAN.replace("obs_", "joint"),
            "'observations' is missing; the file has: joint0.*\n.*data.columns",
        ),
        ("\n".join(LINES[1:]), "5 columns and no header"),
        (LINES[0], "a header, but no rows"),
        ('#{"t_start": 1}\nr,l,t\n1,2,3\n', "monitor file"),
        ('obs\n"[1 2]"\n"[1 2 3]"\n', r"line 3, column 'obs' is '\[1 2 3"),
        ("episode,step,obs\n0,0,1\n0,0,2\n", "'step' is 0 twice in one episode"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, message):
    with pytest.raises(UnderstudyError, match=f"log.csv: .*{message}"):
        load(tmp_path, text)


def test_blank_and_ragged_lines_are_counted(tmp_path):
    text = SAVED_AS["blank rows"].replace("0.4", "x").replace("0.1,1,False", "0.1,1,False,,")
    with pytest.raises(UnderstudyError, match="line 10, column 'action' is 'x'"):
        load(tmp_path, text)


def test_the_header_is_the_line_with_the_names_that_were_asked_for(tmp_path):
    text = "Logger,Site,Model,Program,Table\n" + CLEAN.replace("obs_", "tank")
    assert len(load(tmp_path, text, observations=["tank0", "tank1"])) == 4


def test_a_historians_first_row_is_no_header_although_its_value_is_text(tmp_path):
    rows = "".join(f"10:00:{x:02},level,{x or 'Bad Input'},Good\n" for x in range(20))
    assert len(load(tmp_path, f"time,tag,value,quality\n{rows}", observations="level")) == 19


def test_other_names_are_mapped(tmp_path):
    text = "Run,q10,q2,Torque,q10_next,q2_next,note\na,1,2,9,3,4,x\nb,5,6,8,7,8,y\n"
    for observations in ("q*", ["Q2", "q10"], [2, 1]):
        episodes = load(tmp_path, text, observations=observations, actions="torque", episode="run")
        assert pairs(episodes) == [[2, 1, 4, 3], [6, 5, 8, 7]]
        assert episodes.actions.tolist() == [[9], [8]]
        assert episodes.warnings == ["these columns are not used: note"]
    with pytest.raises(UnderstudyError, match=r"data.columns.observations names q3, but the file"):
        load(tmp_path, text, observations=["q2", "q3"])
    assert warned(load(tmp_path, text, observations="q*", actions="tork"), "data.columns.actions")


def test_a_file_without_a_header_is_mapped_by_numbers(tmp_path):
    episodes = load(tmp_path, "\n".join(LINES[1:]), observations=[1, 0], actions=2, dones=4)
    assert pairs(episodes) == [[-1.25, 0.5, 2000, 1.5], [3, 2.5, 4, 3.5]]


def test_names_that_only_look_like_fields_are_left_out(tmp_path):
    episodes = load(tmp_path, "obs_0,action_0,action_log_prob,reward_ctrl,s_max\n1,2,3,4,5\n")
    assert (episodes.widths, episodes.rewards) == ((1, 1), None)
    assert warned(episodes, "not used: action_log_prob, reward_ctrl, s_max")


def test_step_counts_mark_episodes_and_missing_rows(tmp_path):
    rows = [(0, 1), (1, 2), (2, 3), (0, 4), (1, 5), (3, 7), (4, 8), (0, 9), (1, 10)]
    episodes = load(tmp_path, "t,obs,r\n" + "".join(f"{t},{x},1\n" for t, x in rows))
    assert pairs(episodes) == [[1, 2], [2, 3], [4, 5], [7, 8], [9, 10]]
    assert episodes.returns().tolist() == [3, 2] and warned(episodes, "skips steps in 1 places")


def test_arrays_printed_into_cells(tmp_path):
    states = np.arange(80).reshape(2, 40) + 0.5
    pd.DataFrame({"obs": list(states), "action": [0, 1]}).to_csv(tmp_path / "log.csv")
    assert load_episodes(tmp_path / "log.csv").observations.tolist() == states.tolist()


@pytest.mark.parametrize("options", [{"index": False}, {"header": False}])
def test_a_header_or_index_of_numbers_is_not_read_as_data(tmp_path, options):
    pd.DataFrame(np.full((4, 3), 0.5)).to_csv(tmp_path / "observations.csv", **options)
    with pytest.raises(UnderstudyError, match=r"observations.csv: its first (row|column) counts"):
        load_episodes(tmp_path / "observations.csv")


def test_parquet_structs_and_blanks(tmp_path):
    frame = pd.DataFrame(
        {"obs": [{"x": 1.0, "v": [2, 3]}, {"x": 4.0, "v": [5, 6]}], "r": [1, None]}
    )
    frame[["obs"]].to_parquet(tmp_path / "log")
    episodes = load_episodes(tmp_path / "log")
    assert (pairs(episodes), episodes.observation_parts) == ([[2, 3, 1, 5, 6, 4]], {"v": 2, "x": 1})
    frame.to_parquet(tmp_path / "log")
    with pytest.raises(UnderstudyError, match="row 1, column 'r' is blank"):
        load_episodes(tmp_path / "log")
