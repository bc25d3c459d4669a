"""Check a method's params before anything trains, and give each stage its effective settings."""

import sys

from pipeline.methods.registry import DEFAULT, find_method
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.params.resolver import read_files
from pipeline.runtime.params.settings import runs_of


def main(name: str = DEFAULT) -> None:
    method, _ = find_method(name)
    for run in runs_of(method, read_files(method)):
        run.write_settings()


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
