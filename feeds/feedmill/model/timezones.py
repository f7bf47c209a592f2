"""Time zones by name, for schedules and for the times in a file."""

from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(name: str) -> str:
    if name.lower() not in _zones():
        raise ValueError(f"'{name}' is not a time zone; write a name such as Europe/Paris or UTC")
    return _zones()[name.lower()]


Zone = Annotated[str, Field(max_length=100), AfterValidator(_zone)]
