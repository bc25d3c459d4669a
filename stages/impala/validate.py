"""Check both params files before anything trains, and give each stage its effective settings."""

from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.impala_params import SOURCE, impala_settings
from pipeline.runtime.online_params import write_shares
from pipeline.runtime.params import load_params
from pipeline.runtime.validation import read_yaml


def main() -> None:
    write_shares(impala_settings(load_params(layout.PARAMS), read_yaml(SOURCE)), "impala")


if __name__ == "__main__":
    run_command(main)
