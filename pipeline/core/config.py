"""The base of every component's settings. Config modules avoid torch, so params validate fast."""

from typing import Annotated, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

T = TypeVar("T")


class Config(BaseModel):
    # A process uses few of the many configs, so each one's validator is built at its first use.
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )


def _whole_number(value: object) -> object:
    # YAML reads 2e5 as a float.
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, BeforeValidator(_whole_number), Field(ge=0, le=10**9)]
Count = Annotated[Whole, Field(ge=1)]
BatchSize = Annotated[Count, Field(le=100_000)]
Episodes = Annotated[Count, Field(le=10_000)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Widths = Annotated[list[Annotated[Count, Field(le=16_384)]], Field(min_length=1, max_length=32)]
OneOrMore: TypeAlias = T | Annotated[list[T], Field(min_length=1)]


def as_list(value: T | list[T]) -> list[T]:
    return value if isinstance(value, list) else [value]
