"""Check both params files before anything trains, and give each stage its effective settings."""

from pipeline.methods.model_based_config import MBPOConfig
from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.online_params import learning_settings, write_shares
from pipeline.runtime.params import load_params
from pipeline.runtime.validation import read_yaml


def main() -> None:
    given = read_yaml(layout.params_of(MBPOConfig.family))
    write_shares(
        learning_settings(MBPOConfig, load_params(layout.PARAMS), given), MBPOConfig.family
    )


if __name__ == "__main__":
    run_command(main)
