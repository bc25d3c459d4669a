"""Settings of the check that begins a run."""

from ..core.config import Config


class CheckConfig(Config):
    stop: bool = True  # false trains even where the check expects a wrong policy.
    roles: bool = True  # Takes evident set-points for inputs, and wrapping columns for angles.
    # Whether each row's observation was taken after its action; null finds out.
    observed_after_action: bool | None = None
