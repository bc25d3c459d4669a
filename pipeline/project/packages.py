"""Install the lock into the environment of `./run`: its main part first, and extras at first use.

It runs before anything is installed and at every start of that environment's Python, so it needs
only the standard library, and imports the slower parts of that late.
"""

import os
import sys
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder

MAIN = "main"
# uv reads none of pip's settings. For each, uv's variable and what separates its values there.
_UV_VARIABLES = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "constraint": ("UV_CONSTRAINT", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "client-cert": ("SSL_CLIENT_CERT", " "),
    "proxy": ("HTTPS_PROXY", " "),
}


def is_from_run() -> bool:
    """Whether `./run` made this environment, rather than the user."""
    return os.path.exists(f"{sys.prefix}/installed")


def read_lock(path: str = "") -> dict[str, list[str]]:
    """Each requirement, with the extras that its comment names. By default this environment's."""
    root, name = os.path.split(sys.prefix)
    path = path or f"{root}/requirements{name.removeprefix('.venv')}.lock"
    with open(path, encoding="utf-8") as file:
        lines = [line.partition("#") for line in file if "==" in line]
    return {pin.strip(): extras.split() or [MAIN] for pin, _, extras in lines}


def _pins(extra: str) -> list[str]:
    return [pin for pin, extras in read_lock().items() if extra in extras]


def _succeeds(*command: str, variables: dict[str, str] | None = None) -> bool:
    import subprocess

    return not subprocess.run(command, env=os.environ | (variables or {}), stdout=2).returncode


def _pip_install(*arguments: str) -> bool:
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    return _succeeds(*pip, "install", *arguments)


def find_uv() -> str | None:
    """The user's own, or else the locked one, which pip installs."""
    import shutil

    path = os.pathsep.join([os.environ["PATH"], f"{sys.prefix}/bin"])
    if not shutil.which("uv", path=path):
        _pip_install("--quiet", *_pins("uv"))
    return shutil.which("uv", path=path)


def uv_settings(pip_config: str) -> tuple[list[str], dict[str, str]]:
    """Options and variables that make uv look where pip would, given `pip config list`."""
    import ast

    listed = dict(line.split("=", 1) for line in pip_config.splitlines())
    given = {
        name: ast.literal_eval(listed[key]).split()
        for section in ("global", "install", ":env:")  # Each overrides the one before.
        for name in (*_UV_VARIABLES, "no-index")
        if (key := f"{section}.{name}") in listed
    }
    is_offline = "".join(given.pop("no-index", "")).lower() in ("1", "true", "yes", "on")
    # Variables, since an address may hold a password, and other users can see options.
    variables = {_UV_VARIABLES[k][0]: _UV_VARIABLES[k][1].join(x) for k, x in given.items() if x}
    # As pip does, take the best match among all indexes, such as torch's build for the CPU.
    return ["--index-strategy=unsafe-best-match", *["--no-index"] * is_offline], variables


def _uv_install(*arguments: str) -> bool:
    import subprocess

    if not (uv := find_uv()):
        return False
    config = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    options, variables = uv_settings(config)
    # Python compiles what it imports, once. If it may not keep that, every start would be slow.
    options += ["--compile-bytecode"] * bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
    command = (uv, "pip", "install", "--python", sys.executable, *options, *arguments)
    return _succeeds(*command, variables=variables)


def install(extra: str) -> None:
    """Unless it is there already. Stages that run side by side may ask at the same time."""
    import fcntl

    with open(f"{sys.prefix}/installed-{extra}", "a") as stamp:
        fcntl.flock(folder := os.open(sys.prefix, os.O_RDONLY), fcntl.LOCK_EX)
        try:
            if os.path.getsize(stamp.name):
                return
            print(f"Installing the locked packages of `{extra}` (once)...", file=sys.stderr)
            # Only torch needs more than the lock lists: that depends on its build.
            arguments = [*["--no-deps"] * (extra != MAIN), *_pins(extra)]
            if not (_uv_install(*arguments) or _pip_install(*arguments)):
                sys.exit("Error: the install failed; pip's message is above. Run this again.")
            print("done", file=stamp, flush=True)
        finally:
            os.close(folder)


def install_extra_with(package: str) -> None:
    """Nothing happens unless the lock has it in an extra."""
    if not is_from_run():
        return
    start = package.replace("_", "-").lower() + "=="
    for pin, extras in read_lock().items():
        if pin.startswith(start) and extras != [MAIN]:
            install(extras[0])
            invalidate_caches()


class ExtraFinder:
    """The last that Python asks for a module. What a library merely tries to import is left out."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        importer = sys._getframe(1)
        while importer.f_back and importer.f_globals.get("__name__", "").startswith("importlib"):
            importer = importer.f_back
        if path or "site-packages" in importer.f_code.co_filename:
            return None
        install_extra_with(name)
        return PathFinder.find_spec(name)


if __name__ == "__main__":
    install(MAIN)
