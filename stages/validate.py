"""Check a method's params before anything trains, and give each stage its effective settings."""

import sys

from pipeline.methods.registry import DEFAULT, find_method
from pipeline.project.console import heartbeat
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.records.starting import start


def main(name: str = DEFAULT) -> None:
    with heartbeat("validate"):
        start(find_method(name)[0])


if __name__ == "__main__":
    run_command(lambda: main(*sys.argv[1:]))
