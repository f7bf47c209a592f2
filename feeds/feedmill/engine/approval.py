"""For a feed whose plan waits for a person only when its job says so."""

from typing import Annotated, Any, Literal

from pydantic import Field

from feedmill.engine.feed import Params
from feedmill.engine.params import AnyCase


class ApprovalParams(Params):
    approval: Annotated[Literal["auto", "always", "never"], AnyCase] = Field(
        default="auto", description="With `always`, the run waits for approval before it changes anything."
    )

    @property
    def holds(self) -> list[dict[str, Any]]:
        always = {"reason": "always", "message": "This job always waits for approval", "examples": []}
        return [always] if self.approval == "always" else []
