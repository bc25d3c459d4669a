import json
import re
import subprocess
import sys
from concurrent.futures import Future
from contextlib import closing, contextmanager
from queue import Queue
from threading import Thread
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import psutil
import pytest
import torch
from playwright.sync_api import expect, sync_playwright

from pipeline.core.errors import UnderstudyError
from pipeline.core.files import read_record
from pipeline.core.preferences import Preferences
from pipeline.datasets.store import read_batch
from pipeline.envs.camera import Camera
from pipeline.envs.episode_history import EpisodeHistory
from pipeline.envs.play import RandomPolicy
from pipeline.envs.simulator import Simulator
from pipeline.project import layout
from pipeline.rewards.segments import Segments
from pipeline.runtime.driver.stage import Stage
from pipeline.runtime.labelling.answers import Answers
from pipeline.runtime.labelling.human_labeller import HumanLabeller
from pipeline.runtime.labelling.server import LabelServer, Round
from pipeline.runtime.labelling.stage import train_with_labeller
from tests.methods.test_preferences import config_of, preferences_project
from tests.online_runs import task_named
from tests.projects import ROOT, environment, run_online
from tests.rewards.test_preference_parts import queries_of
from tests.runtime.test_servers import CHROMIUM, NO_BACKGROUND_TRAFFIC

TWO_PAIRS = queries_of([[[1], [2]], [[3], [4]]])


def test_a_clip_shows_the_very_steps_that_are_asked_about(generator):
    task, segments = task_named("Corridor"), Segments(4, 30)
    with Simulator(task, 3, 0) as simulator:
        takes = EpisodeHistory(simulator, 30, 20)
        for _ in range(200):
            step = simulator.step(RandomPolicy(task).act(simulator.observations, generator)[0])
            takes.watch(step)
            segments.watch(step)
    drawn = segments.draw(30, generator).map(lambda x: x.flatten(0, 1))
    with closing(Camera(task, 32, 4, 0, None)) as camera:
        for one in (drawn[row] for row in range(len(drawn))):
            film = camera.film_segment(
                takes.segment(int(one.starts), int(one.envs), int(one.present.sum()))
            )
            places = [picture[0, :, 0].argmax() for picture, _ in film]
            assert places == one.observations[one.present, 0].tolist()


def test_stale_or_foreign_requests_change_no_answer(tmp_path):
    with closing(LabelServer(0)) as server:
        server.round = Round(answers := Answers(tmp_path, TWO_PAIRS), later=0)

        def post(path, link=server.link):
            try:
                return urlopen(Request(f"{link}answers/{path}", method="POST")).status
            except HTTPError as error:
                return error.code

        assert post(f"{answers.name}/0/left") == 200
        stale = ("0/left", "0/undo", "1/hand_in", "1/better", "2/right")
        assert {post(f"{answers.name}/{x}") for x in stale} | {post("other/1/left")} == {409}
        assert post(f"{answers.name}/1/left", server.link.removesuffix(server.root) + "/") == 404
        with pytest.raises(UnderstudyError, match=r"page\.port: \d+: Address already in use"):
            LabelServer(server.server_port)
    assert Answers(tmp_path, TWO_PAIRS).given == ["left"]
    assert Answers(tmp_path, TWO_PAIRS[1:]).given == []


def test_the_page_of_a_run_that_was_left_behind_overwrites_no_newer_answer(tmp_path):
    assert (orphan := Answers(tmp_path, TWO_PAIRS)).apply("left", 0)
    newer = Answers(tmp_path, TWO_PAIRS)
    assert newer.apply("undo", 1) and newer.apply("right", 0)
    assert not orphan.apply("undo", 1) and orphan.given == ["right"]
    assert newer.apply("equal", 1) and newer.apply("hand_in", 2)
    assert not orphan.apply("skip", 1) and not orphan.apply("undo", 2)
    stored = Answers(tmp_path, TWO_PAIRS)
    assert (stored.given, stored.is_handed_in) == (["right", "equal"], True)


def test_a_longer_or_shorter_round_starts_with_the_answers_of_the_same_pairs(tmp_path):
    three = queries_of([[[1], [2]], [[3], [4]], [[5], [6]]])
    first = Answers(tmp_path, three[:2])
    assert first.apply("left", 0) and first.apply("skip", 1) and first.apply("hand_in", 2)
    longer, shorter = Answers(tmp_path, three), Answers(tmp_path, three[:1])
    assert (longer.given, longer.is_handed_in) == (["left", "skip"], False)
    assert (shorter.given, shorter.is_handed_in) == (["left"], True)


def test_a_damaged_answer_file_is_named_and_left_alone(tmp_path):
    path = tmp_path / f"{Answers(tmp_path, TWO_PAIRS).name}.json"
    path.write_text(text := json.dumps({"version": 1, "answers": ["lft"]}))
    with pytest.raises(UnderstudyError, match=f"{path.name}: answers: should be a list"):
        Answers(tmp_path, TWO_PAIRS)
    assert path.read_text() == text


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=NO_BACKGROUND_TRAFFIC)


@contextmanager
def labelling(project, page):
    """The train stage, with its page open. It is killed at the end."""
    command = [sys.executable, "-m", "stages.run", "preferences", "train", "ppo"]
    with subprocess.Popen(
        command, cwd=project, env=environment(), stderr=subprocess.PIPE, text=True
    ) as stage:
        try:
            link = next(x[0] for line in stage.stderr if (x := re.search(r"http://\S+", line)))
            listening = psutil.Process(stage.pid).net_connections()
            assert [tuple(x.laddr) for x in listening] == [("127.0.0.1", urlsplit(link).port)]
            page.goto(link)
            yield
        finally:
            stage.kill()


def labelling_here(project, page, monkeypatch):
    """The train stage on a thread, which starts sooner than a process. Returns its future."""
    monkeypatch.chdir(project)
    messages, outputs, future = Queue(), layout.online("ppo", "preferences"), Future()
    monkeypatch.setattr("pipeline.runtime.labelling.page_labeller.say", messages.put)
    stage = Stage("train", read_record(outputs.settings / "train.json"), None, outputs)
    # As a daemon, it cannot keep a failed test waiting for answers.
    Thread(target=lambda: future.set_result(train_with_labeller(stage)), daemon=True).start()
    page.goto(messages.get(timeout=60).split()[-1])
    return future


def test_a_person_labels_with_keys_undoes_and_goes_on_after_a_kill(tmp_path, browser, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")  # The task needs none, and looking takes seconds.
    project = preferences_project(tmp_path, teacher="human", queries={"budget": 5, "per_round": 3})
    (project / "tests").symlink_to(ROOT / "tests")
    run_online(project, "ppo", "validate", family="preferences")
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))

    def press(key, button, left, in_all):
        expect(page.get_by_role("status")).to_have_text(
            f"{left} left in this round, {in_all} in all"
        )
        expect(page.get_by_role("button", name=button)).to_be_enabled()
        page.keyboard.press(key)

    with labelling(project, page):
        page.route("**/clips/*/1", lambda route: route.abort(), times=1)
        page.route("**/0/right", lambda route: route.abort(), times=1)
        press("ArrowRight", "Right", 3, 5)
        expect(page.get_by_text("Last answer: right is better")).to_be_visible()
        page.evaluate("clip.addEventListener('load', () => window.atOnce = allows('left'))")
        page.get_by_role("button", name="Retry").click()
        expect(page.get_by_role("img")).to_be_visible()
        assert page.evaluate("window.atOnce") is False
        press("ArrowRight", "Right", 2, 4)
        press("u", "Undo", 1, 3)
        press("ArrowLeft", "Left", 2, 4)
        expect(page.get_by_role("status")).to_contain_text("1 left")
        expect(clip := page.get_by_role("img")).to_be_visible()
        assert clip.evaluate("x => x.naturalWidth") == 2 * 320
    expect(page.get_by_text("Your answers are saved")).to_be_visible()
    stage = labelling_here(project, page, monkeypatch)
    press("e", "Equal", 1, 3)
    press("Enter", "Hand in", 0, 2)
    press("s", "Skip", 2, 2)
    press("ArrowRight", "Right", 1, 1)
    press("Backspace", "Undo", 0, 0)
    press("ArrowLeft", "Left", 1, 1)
    press("Enter", "Hand in", 0, 0)
    stage.result(60)
    expect(page.get_by_role("heading")).to_have_text("Labelling is finished")
    labels = read_batch(project / "data/preferences/ppo/preferences.h5", Preferences).labels
    torch.testing.assert_close(labels, torch.tensor([1, 0, 0.5, torch.nan, 0]), equal_nan=True)
    assert not faults


def test_a_simulator_that_cannot_render_is_plotted_instead(tmp_path, capsys):
    config = config_of(task := task_named("Aim"))
    with (
        Simulator(task, 1, 0) as simulator,
        closing(HumanLabeller(simulator, config, None)) as person,
    ):
        picture = person._draw(queries_of([[[1, 2], [3, 4]]]), 0, tmp_path)
    assert picture.suffix == ".svg" and "observation 0" in picture.read_text("utf-8")
    assert "plots signals instead of a video" in capsys.readouterr().err


def test_arrows_scroll_a_long_pair_while_the_last_answer_and_a_fault_stay_in_view(
    tmp_path, browser
):
    (clip := tmp_path / "tall.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="2000"/>'
    )
    with closing(LabelServer(0)) as server:
        server.round = Round(answers := Answers(tmp_path, TWO_PAIRS), 0, {0: clip, 1: clip})
        page = browser.new_page(viewport={"width": 1366, "height": 650})
        page.goto(server.link)
        expect(left := page.get_by_role("button", name="Left")).to_be_enabled()
        for key in ("ArrowUp", "ArrowDown"):
            page.keyboard.press(key)
        page.wait_for_function("scrollY > 0")
        page.keyboard.press("ArrowLeft")
        expect(page.get_by_text("Last answer: left is better")).to_be_in_viewport(ratio=1)
        expect(left).to_be_enabled()
        # Playwright's own routing may begin too late for the next request.
        page.evaluate("""() => {
            const real = fetch;
            window.fetch = (to, how) => how.method === "POST" ? Promise.reject() : real(to, how);
        }""")
        page.keyboard.press("ArrowRight")
        expect(page.get_by_text("That answer was not saved")).to_be_in_viewport(ratio=1)
        assert answers.given == ["left"]
