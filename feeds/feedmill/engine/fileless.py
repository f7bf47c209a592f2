"""The parameters of an import whose rows come from somewhere other than a file, as in an edit."""

from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from feedmill.engine.params import ImportParams


def _hidden() -> Any:
    """A parameter that cannot be given, and that no form shows."""
    return Field(default=None, repr=False)


class FilelessParams(ImportParams):
    """The feed that takes these is an ImportFeed, so its runs have the usual plan, holds, turn and undo."""

    file_url: SkipJsonSchema[None] = _hidden()  # type: ignore[assignment]
    profile: SkipJsonSchema[None] = _hidden()
    locale: SkipJsonSchema[None] = _hidden()
    encoding: SkipJsonSchema[None] = _hidden()
    currency: SkipJsonSchema[None] = _hidden()
