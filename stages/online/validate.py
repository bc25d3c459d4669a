"""Check both params files before anything trains, and give each stage its effective settings."""

from pipeline.core.files import write_record
from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.online_params import online_settings
from pipeline.runtime.params import load_params
from pipeline.runtime.validation import read_yaml


def main() -> None:
    settings = online_settings(load_params(layout.PARAMS), read_yaml(layout.ONLINE_PARAMS))
    for learner, shares in settings.items():
        for name, share in shares.items():
            write_record(layout.online(learner).settings / f"{name}.json", share)


if __name__ == "__main__":
    run_command(main)
