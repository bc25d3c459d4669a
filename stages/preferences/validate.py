"""Check both params files before anything trains, and give each stage its effective settings."""

from pipeline.methods.preferences_config import PreferencesConfig
from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.online_params import learning_settings, write_shares
from pipeline.runtime.params import load_params
from pipeline.runtime.validation import read_yaml
from stages.preferences.settings import FAMILY


def main() -> None:
    given = read_yaml(layout.params_of(FAMILY))
    write_shares(learning_settings(PreferencesConfig, load_params(layout.PARAMS), given), FAMILY)


if __name__ == "__main__":
    run_command(main)
