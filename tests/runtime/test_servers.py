"""A real MLflow server on loopback: the UI in a browser, and as a shared store that goes away."""

import re
import shutil
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright

from pipeline.runtime.driver import stage as driver
from pipeline.runtime.tracking.experiment_row import write_row
from tests.projects import (
    WEIGHTS,
    digests,
    environment,
    query,
    run_here,
    runs,
    set_params,
    understudy,
)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NO_BACKGROUND_TRAFFIC = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]
SCROLLING_ANCESTOR = """element => {
    while (element.scrollHeight < element.clientHeight + 500) element = element.parentElement;
    return element;
}"""


@pytest.fixture(scope="module")
def served(finished, tmp_path_factory):
    """A project with three rows, `understudy ui` on it, and the link that it printed."""
    project = shutil.copytree(finished, tmp_path_factory.mktemp("served") / "my project")
    # With the default rule, both could deliver one clone and tie.
    set_params(project, {"reward.penalty_weight": 0.75, "optimize.selection.rule": "imagined"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_EXP_NAME", "careful")
        run_here(project, "validate", "optimize", "evaluate", "report")
        patch.setenv("DVC_EXP_NAME", "own logs")
        patch.chdir(project)
        write_row({"task": None, "seed": 0}, {"imagined": {"mmd": {"milo": 0.625}}})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    ui = [sys.executable, "-m", "pipeline.cli", "ui", "--port", port]
    with subprocess.Popen(
        ui, cwd=project, env=environment(), stdout=subprocess.PIPE, text=True
    ) as server:
        yield project, server, server.stdout.readline().strip()
        server.terminate()


def test_the_server_listens_on_loopback_alone(served):
    processes = [ui := psutil.Process(served[1].pid), *ui.children(recursive=True)]
    listening = {x.laddr for p in processes for x in p.net_connections() if x.status == "LISTEN"}
    assert listening == {("127.0.0.1", urlsplit(served[2]).port)}


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_table_fits_a_laptop_and_survives_back_and_comparing_shows_plots_and_curves(served):
    project, _, link = served
    scored = """SELECT name FROM runs JOIN latest_metrics USING (run_uuid)
        WHERE key = 'score.milo' AND name != 'evaluate'"""
    names = [name for (name,) in query(project, f"{scored} ORDER BY value DESC")]
    assert len(set(query(project, scored.replace("name FROM", "value FROM")))) == 2
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=NO_BACKGROUND_TRAFFIC)
        page = browser.new_page(viewport={"width": 1366, "height": 650})
        page.route(lambda url: urlsplit(url).netloc != urlsplit(link).netloc, lambda x: x.abort())
        page.goto(link)
        page.get_by_role("link", name="own logs").click()
        expect(page.get_by_text("Run ID")).to_be_visible()
        page.go_back()
        rows = [page.locator(f'.ag-pinned-left-cols-container [row-index="{x}"]') for x in (0, 1)]
        for row, name in zip(rows, names, strict=True):
            expect(row).to_contain_text(name)
        for column in ("score.milo", "reward.penalty_weight"):
            expect(page.get_by_role("columnheader", name=column).first).to_be_in_viewport(ratio=0.9)
        expect(page.get_by_role("gridcell", name="0.625", exact=True)).to_be_in_viewport()

        for row in rows:
            row.get_by_role("checkbox").first.check()
        page.get_by_role("button", name="Compare", exact=True).click()
        differing = page.locator("tr", has_text="reward.penalty_weight").first
        expect(differing).to_contain_text("0.75")
        expect(differing).to_contain_text("0.1")
        expect(page.get_by_text("optimize.png")).to_be_attached()
        # The table of metrics holds only the rows in view.
        curve = page.get_by_role("link", name="optimize/mmd", exact=True)
        first = page.get_by_role("link", name="bc_both/train_loss", exact=True)
        table = first.evaluate_handle(SCROLLING_ANCESTOR)
        for _ in range(30):
            if not curve.count():
                table.evaluate("table => table.scrollBy(0, 200)")
                page.wait_for_timeout(500)
        curve.click()
        for name in names:
            expect(page.get_by_text(f"{name} (optimize/mmd)")).to_be_visible()
        # Each curve is drawn twice: as it is, and smoothed.
        expect(page.locator(".scatterlayer .trace .js-line")).to_have_count(4)
        browser.close()


def test_compare_reads_the_store(served, capsys):
    understudy(served[0], "compare")
    printed = capsys.readouterr().out
    assert "reward.penalty_weight=0.75" in printed and "too few seeds to tell" in printed
    assert re.search(r"imagined\.mmd\.milo.*own logs +1 +0\.625", printed, re.S)
    assert (served[0] / "comparison.html").read_text().count("<img") == 4
    with pytest.raises(SystemExit, match="Add --better higher or --better lower"):
        understudy(served[0], "compare", "--metric", "length.milo")
    with pytest.raises(SystemExit, match=r"did you mean score\.milo"):
        understudy(served[0], "compare", "careful", "--metric", "scor.milo")


def test_a_shared_server_gets_everything_and_may_go_away(
    served, finished, tmp_path, monkeypatch, capsys
):
    store, server, link = served
    project = shutil.copytree(
        finished,
        tmp_path / "colleague",
        ignore=shutil.ignore_patterns("ml*.db*", "mlruns", ".resume"),
    )
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := link.removesuffix("/table"))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("DVC_EXP_NAME", "shared")
    run_here(project, "warmstart", "report", "report")
    assert [name for name, _ in runs(store, "understudy")][3:] == ["shared"]
    assert runs(store, "understudy-stages")[-1] == ("warmstart", "FINISHED")
    assert (
        f"{uri}/#/experiments/" in capsys.readouterr().out and not (project / "mlflow.db").exists()
    )
    ((run_id,),) = query(store, "SELECT run_uuid FROM runs WHERE name = 'shared'")
    assert {x.path for x in MlflowClient(uri).list_artifacts(run_id)} == {
        *(f"{name}.png" for name in ("coverage", "ensemble", "optimize", "returns")),
        "policy",
        "report.html",
    }

    def stop_the_server(*_):
        server.send_signal(signal.SIGTERM)
        server.wait(60)

    # It goes in the middle of training.
    monkeypatch.setattr(driver, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(driver, "write_snapshot", stop_the_server)
    monkeypatch.setenv("DVC_EXP_NAME", "during the outage")
    run_here(project, "optimize", "report")
    warnings = capsys.readouterr().err
    assert warnings.count("MLflow is not recording") == 1 and f"{uri} does not answer" in warnings
    assert "the MLflow row was not written" in warnings
    assert digests(project, WEIGHTS) == digests(finished, WEIGHTS)

    # The same store is back, this time without a server before it.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{store}/mlflow.db")
    monkeypatch.setenv("DVC_EXP_NAME", "afterwards")
    run_here(project, "report")
    assert runs(store, "understudy")[4:] == [
        ("during the outage", "FINISHED"),
        ("afterwards", "FINISHED"),
    ]


def test_a_forced_experiment_replaces_its_row(finished, tmp_path, monkeypatch):
    project = shutil.copytree(finished, tmp_path / "copy")
    monkeypatch.setenv("DVC_EXP_NAME", "again")
    run_here(project, "report")
    set_params(project, {"evaluate.episodes": 3})
    run_here(project, "validate", "evaluate", "report")
    rows = """SELECT name, value FROM params JOIN runs USING (run_uuid)
        WHERE lifecycle_stage = 'active' AND name LIKE 'again%' AND key = 'evaluate.episodes'"""
    assert query(project, rows) == [("again-2", "3")]  # It is named like its record.


def test_a_damaged_waiting_row_does_not_hold_up_the_next(finished, tmp_path, monkeypatch, capsys):
    project = shutil.copytree(finished, tmp_path / "copy")
    (waiting := project / ".resume/outbox/earlier").mkdir()
    (waiting / "row.json").write_text('{"version": 1, "na')
    monkeypatch.setenv("DVC_EXP_NAME", "next")
    run_here(project, "report")
    assert "row.json: not valid JSON" in capsys.readouterr().err and not waiting.exists()
    assert runs(project, "understudy")[-1] == ("next", "FINISHED")
