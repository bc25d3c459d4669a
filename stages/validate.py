"""Check params.yaml before anything trains, and give each stage its effective settings."""

from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.params import load_params
from pipeline.runtime.settings import write_settings


def main() -> None:
    write_settings(load_params(layout.PARAMS))


if __name__ == "__main__":
    run_command(main)
