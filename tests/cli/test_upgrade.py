"""`understudy upgrade`, on small projects whose manifests stand for earlier releases."""

import io
import tarfile
from random import Random

import pytest
from ruamel.yaml import YAML

from pipeline.cli import upgrade as command_module
from pipeline.cli.project_files import project_files
from pipeline.project.validation import flatten, read_yaml
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.git import git
from pipeline.runtime.upgrading import upgrade
from pipeline.runtime.upgrading.manifest import MANIFEST, Manifest
from pipeline.runtime.upgrading.params_files import load, merged_params, with_keys_commented_out
from tests.projects import ROOT, command

NOBODY = "-c", "user.name=Nobody", "-c", "user.email=nobody@example.org"
OLD = {
    "pyproject.toml": '[project]\nversion = "1.9.0"',
    "params.yaml": "seed: 0\nsteps: 1\n",
    "dvc.yaml": "old",
    "pipeline/cli/__main__.py": "old",
    "pipeline/same.py": "same",
    "pipeline/gone/a.py": "old",
    "pipeline/b.py": "old",
    ".gitignore": "/old/\n",
}
NEW = {name: OLD[name] for name in ("pipeline/same.py", "pipeline/cli/__main__.py")} | {
    "pyproject.toml": '[project]\nversion = "1.10.0"',
    "params.yaml": "seed: 0\nsteps: 2\ngoal: {}\n",
    "dvc.yaml": "new",
    "pipeline/c.py": "new",
    "run": "new",
    ".gitignore": "/new/\n",
}
USERS = {
    "params.yaml": "seed: 7  # lucky\nsteps: 1\n",
    "dvc.yaml": "my stage",
    "pipeline/same.py": "my change",
    "pipeline/b.py": "my b",
    "pipeline/c.py": "my c",
    "data/logs.csv": "my logs",
    ".gitignore": "/old/\n/secret/\n",
}


def run_upgrade(folder):
    run_command(lambda: command_module.upgrade(folder))


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {(folder / name).relative_to(folder): folder / name for name in texts}


def contents(folder):
    files = (x for x in folder.rglob("*") if x.is_file() and ".resume" not in x.parts)
    return {str(x.relative_to(folder)): x.read_text() for x in files}


@pytest.fixture
def project(tmp_path, monkeypatch):
    sources = write(tmp_path / "release", NEW)
    monkeypatch.setattr(command_module, "project_files", lambda: sources)
    monkeypatch.setattr(upgrade.Upgrade, "_check_params", lambda _: None)
    Manifest.of(write(folder := tmp_path / "project", OLD)).write(folder)
    write(folder, USERS)
    return folder


def test_a_clones_own_params_are_not_taken_for_defaults(project):
    clone, before = project.with_name("release"), contents(project)
    for words in (["init"], ["add", "."], [*NOBODY, "commit", "-m", "Release"]):
        git(*words, folder=clone)
    write(clone, {"params.yaml": "seed: 0\nsteps: 2\ngoal: {level: 1}\n"})
    with pytest.raises(SystemExit, match=r"params\.yaml: was edited"):
        run_upgrade(project)
    assert contents(project) == before


@pytest.mark.parametrize("writes_before_a_kill", [None, 2, 7, 10])
def test_the_users_work_is_kept_and_named(project, monkeypatch, capsys, writes_before_a_kill):
    if writes_before_a_kill is not None:
        write_file, turns = upgrade.write_file, iter(range(writes_before_a_kill))
        with monkeypatch.context() as patch, pytest.raises(StopIteration):
            patch.setattr(upgrade, "write_file", lambda *x: (next(turns), write_file(*x)))
            run_upgrade(project)
    run_upgrade(project)
    found, printed = contents(project), capsys.readouterr().out
    copies = {x.split("/", 2)[2]: found.pop(x) for x in list(found) if "before-upgrade" in x}
    del found[str(MANIFEST)], copies["notes.txt"]
    untouched = ("pipeline/same.py", "data/logs.csv")
    assert copies == {f"{x}.orig": text for x, text in USERS.items() if x not in untouched}
    assert found == NEW | {x: USERS[x] for x in untouched} | {
        "params.yaml": "seed: 7  # lucky\nsteps: 2\ngoal: {}\n",
        ".gitignore": "/new/\n/secret/\n",
    }
    assert {x.partition(":")[0] for x in printed.splitlines()[:-1]} == {*USERS} - {"data/logs.csv"}
    assert "steps from 1 to 2" in printed and not (project / "pipeline/gone").exists()
    before = contents(project)
    run_upgrade(project)
    assert contents(project) == before and "already" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({MANIFEST: '{"version": 1, "release": "2.0.0"}'}, "2.0.0, which is newer than this one"),
        ({MANIFEST: '{"version": 1, "digests": {"../x": ""}}'}, "a path inside the project"),
        ({"params.yaml": "seed: [1"}, "params.yaml: not valid YAML"),
        ({"run/notes.txt": "mine"}, "run: something of yours is in its way"),
        ({"tests/compatibility/releases/x": ""}, "git pull"),
    ],
)
def test_a_refusal_changes_nothing(project, files, message):
    write(project, files)
    before = contents(project)
    with pytest.raises(SystemExit, match=message):
        run_upgrade(project)
    assert contents(project) == before


def test_it_needs_a_project_and_another_copy_of_the_code(project, monkeypatch):
    with pytest.raises(SystemExit, match="is not a project"):
        run_upgrade(project / "data")
    monkeypatch.setattr(command_module, "PACKAGE_FOLDER", project / "pipeline")
    with pytest.raises(SystemExit, match="the project's own copy"):
        run_upgrade(project)


def test_a_project_of_the_first_release_keeps_its_run_and_loses_unknown_keys(tmp_path, monkeypatch):
    sources = {x: y for x, y in project_files().items() if x.parts[0] not in ("docs", "data")}
    monkeypatch.setattr(command_module, "project_files", lambda: sources)
    old = Manifest.read(tmp_path).texts
    params = old["params.yaml"].replace("optimize:", "optimize:\n  selection: {iql_updates: 4}")
    spec = (
        "from dataclasses import replace\nfrom ..common.template import ON_SIMULATOR\n"
        "METHOD = replace(ON_SIMULATOR, package=__package__)"
    )
    own = {"pipeline/methods/own/spec.py": spec, "pipeline/methods/broken/spec.py": "import gone"}
    own |= {"stages/own/params.yaml": "learners: []\nppo:\n  gone: 1  # mine\n"}
    write(tmp_path, old | own | {"params.yaml": params})
    write(tmp_path, {x: (ROOT / x).read_text() for x in ("dvc.yaml", "pipeline/cli/__main__.py")})
    with tarfile.open(ROOT / "tests/compatibility/newer_formats/rounds.tar.xz") as archive:
        members = [x for x in archive if "refine" not in x.name and "trials" not in x.name]
        archive.extractall(tmp_path, members, filter="data")
    command(tmp_path, "git", "init")
    with pytest.raises(SystemExit, match=r"by hand:\npipeline/methods/broken: [^\n]*'gone'$"):
        run_upgrade(tmp_path)
    assert (tmp_path / "stages/own/params.yaml").read_text() == (
        "learners: []\nppo: {}\n  # gone: 1  # mine\n"
    )
    assert "# selection: {iql_updates: 4}" in (tmp_path / "params.yaml").read_text()
    for name in (x for x in old if x.endswith("params.yaml") and (ROOT / x).exists()):
        values = flatten(read_yaml(tmp_path / name))
        unlisted = dict.fromkeys(values, "auto")
        assert values == unlisted | flatten(read_yaml(ROOT / name))
    (kept,) = tmp_path.glob("runs/*/data/models/policy.safetensors")
    assert kept.read_bytes() == (tmp_path / "data/models/policy.safetensors").read_bytes()
    assert "pipeline/methods/milo/presets.yaml" in command(tmp_path, "git", "ls-files")


def test_our_comments_are_renewed_and_the_users_are_kept():
    old = "# Old.\n\na: 1  # old\nb:\n  c: 1  # old\n  d: 1  # old\n  hidden: 1  # old\n"
    new = "# New.\n\na: 2  # new\nb:\n  c: 2  # new\n  added: 1  # new\n  d: 2  # new\n"
    users = (
        "# Old.\n\n# Rig 3.\na: 1  # old\nb:\n    # Anna's.\n    c: '#5' # mine\n"
        "    d:\n    - 1e-3  # first\n    hidden: 1  # old\n# The end.\n"
    )
    assert merged_params(old, users, new) == (
        "# New.\n\n# Rig 3.\na: 2  # new\nb:\n    # Anna's.\n    c: '#5' # mine\n"
        "    added: 1 # new\n    d:\n    - 1e-3  # first\n    hidden: auto\n# The end.\n"
    )
    assert merged_params(old, old, new).startswith(new)


def test_a_key_behind_an_anchor_is_commented_out_only_where_it_is_unknown():
    text = "a: &shared\n  b: 1  # mine\n  c: 2\nd: *shared\n"
    changed = with_keys_commented_out(text, [("a", "b")])
    assert load(changed) == {"a": {"c": 2}, "d": {"b": 1, "c": 2}} and "# mine" in changed


@pytest.mark.parametrize("seed", range(12))
def test_a_merge_keeps_every_changed_value_and_can_be_repeated(seed):
    draws = Random(seed)

    def tree(depth):
        if not depth or (depth < 3 and draws.random() < 0.4):
            return draws.choice([0, 1.5, None, "auto", "a # b", [1, 2], [{"a": 1}], {}])
        return {name: tree(depth - 1) for name in draws.sample(["a", "b", "x: #y"], 2)}

    def text(values):
        (yaml := YAML(typ="safe", pure=True)).default_flow_style = draws.choice([None, False])
        yaml.dump(values, stream := io.StringIO())
        return stream.getvalue()

    old, users, new = (text(tree(3)) for _ in range(3))
    values = load(merged := merged_params(old, users, new))
    assert load(new).keys() <= values.keys() and "earlier layout" not in merged
    changed = {k: x for k, x in flatten(load(users)).items() if flatten(load(old)).get(k, "") != x}
    assert flatten(values) | changed == flatten(values)
    assert load(merged_params(old, merged, new)) == values
