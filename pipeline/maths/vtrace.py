"""V-trace (Espeholt et al., 2018, arXiv 1802.01561)."""

from torch import Tensor


def vtrace(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    ratios: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    discount: float,
    rho_limit: float = 1.0,
    trace_limit: float = 1.0,
    trace_decay: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """Value targets and advantages, all (T, B). `ratios` are the policy's chances over the actor's.

    A truncated step bootstraps from `next_values`; a terminated one does not.
    """
    rho, traces = ratios.clamp(max=rho_limit), trace_decay * ratios.clamp(max=trace_limit)
    errors = rewards + discount * next_values.masked_fill(terminated, 0) - values
    carry, later = discount * ~(terminated | truncated), errors.new_zeros(errors.shape)
    corrections = rho * errors
    for t in reversed(range(len(rewards) - 1)):
        later[t] = carry[t] * corrections[t + 1]
        corrections[t] += traces[t] * later[t]
    return values + corrections, rho * (errors + later)
