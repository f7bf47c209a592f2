"""How a job treats faults and bad rows."""

from typing import Annotated, Literal

from pydantic import Field

from feedmill.control.storage import Record

Threshold = Annotated[float, Field(ge=0, le=100, description="The percentage of rows that may fail.")]
Toleration = Literal["STRICT", "LENIENT"]
DAY = 86400


class RetryPolicy(Record):
    max_retries: int = Field(default=3, ge=0, le=100)
    retry_delay: float = Field(default=60, ge=0, le=DAY, description="Seconds before the first retry.")
    backoff_multiplier: float = Field(default=2, ge=1, le=100)
    retry_strategy: Literal["exponential", "fixed", "circuitBreaker"] = "exponential"
    failure_threshold: int = Field(
        default=3,
        ge=1,
        le=100,
        description="circuitBreaker: the job's failed attempts in a row that open it.",
    )
    cool_down: float = Field(
        default=300, ge=0, le=DAY, description="circuitBreaker: seconds for which the job then refuses runs."
    )

    def delay(self, failed_attempt: int) -> float:
        growth = (
            self.backoff_multiplier ** (failed_attempt - 1) if self.retry_strategy == "exponential" else 1
        )
        return min(self.retry_delay * growth, DAY)


class Overrides(Record):
    """The same policies, where they are given among a job's or a run's parameters."""

    error_threshold: Threshold | None = None
    toleration_policy: Toleration | None = None
    retry_policy: RetryPolicy | None = None
