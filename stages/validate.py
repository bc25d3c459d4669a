"""Check params.yaml before anything trains, and give each stage its effective settings."""

from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.params import adaptations, resolve_params
from pipeline.runtime.settings import write_settings
from pipeline.runtime.validation import read_yaml


def main() -> None:
    given = read_yaml(layout.PARAMS)
    params = resolve_params(given, layout.PARAMS)
    write_settings(params, adaptations(params, given))


if __name__ == "__main__":
    run_command(main)
