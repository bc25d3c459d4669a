"""Convert a column to the unit that it has in another file."""

import re
from functools import cache
from typing import Any

# Pint reads these as a coulomb, a farad, a yarn's count and so on.
_SPELLINGS = {
    r"^(deg ?|[°º] ?)?([CF])$": r"deg\2",
    r"^([mk]?)Nm$": r"\1N*m",
    r"(?<=[a-z])([23])\b": r"**\1",
    r"^(1/min|RPM)$": "rpm",
}
_PLAIN = re.compile(r"[^\W\d]{1,20}(\*\*[23])?([*/·][^\W\d]{1,20}(\*\*[23])?){0,3}|[%°]")


@cache
def _registry() -> Any:
    from pint import UnitRegistry  # It is slow to import.

    return UnitRegistry()


@cache
def conversion(unit: str, wanted: str) -> tuple[float, float] | None:
    """Return the factor and the offset, or None unless both are known units of one quantity."""
    from pint import PintError

    texts = [unit, wanted]
    for pattern, spelling in _SPELLINGS.items():
        texts = [
            re.sub(pattern, spelling, x.replace("^", "").replace("²", "2").replace("³", "3"))
            for x in texts
        ]
    if not all(map(_PLAIN.fullmatch, texts)):
        return None
    try:
        zero, one = (_registry().Quantity(x, texts[0]) for x in (0.0, 1.0))
        # Root units keep the radian, which tells Hz from rpm and an angle from a percentage.
        if len({_registry().get_root_units(x)[1] for x in texts}) > 1:
            return None
        offset = zero.to(texts[1]).magnitude
        return one.to(texts[1]).magnitude - offset, offset
    except PintError:
        return None
