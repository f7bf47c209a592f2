"""A run's record, and the errors that carry one."""

from typing import Any

from feedmill.model.errors import FeedmillError

UNFINISHED = ("INITIATED", "PENDING", "RUNNING")
ROW_COUNTS = ("totalRecords", "successRecords", "failedRecords")
RECORD_COUNTS = ("created", "updated", "unchanged", "deleted", "conflicts", "protected")


class Run(dict[str, Any]):
    """A run as the API gave it at one moment: a dict, with properties for the usual questions."""

    @property
    def id(self) -> str:
        return str(self["runRequestId"])

    @property
    def status(self) -> str:
        return str(self["status"])

    @property
    def result(self) -> dict[str, Any]:
        return self.get("result") or {}

    @property
    def counts(self) -> dict[str, int]:
        """The file's rows, and what was or would be done to records."""
        return {name: self.result.get(name) or 0 for name in (*ROW_COUNTS, *RECORD_COUNTS)}

    @property
    def rejected(self) -> int:
        """The number of rows that were not imported because of an error."""
        return self.counts["failedRecords"]

    @property
    def holds(self) -> list[dict[str, Any]]:
        """Why a person must look at the plan, each with its `reason`, `message` and `examples`."""
        return self.get("holds") or self.result.get("holds") or []

    @property
    def is_active(self) -> bool:
        """It has neither ended nor been held."""
        return self.status in UNFINISHED

    @property
    def is_held(self) -> bool:
        return self.status == "AWAITING_APPROVAL"

    @property
    def is_undecided(self) -> bool:
        """It has a plan that an approval would apply."""
        return self.is_held or (self["dryRun"] and not self["appliedIn"])

    def __repr__(self) -> str:
        # Without the result's links, which open its files to anyone who reads the log or notebook.
        counts = "".join(f", {name}={count}" for name, count in self.counts.items() if count)
        return f"<Run {self.id} of {self['jobId']}: {self.status}{' (dry run)' * self['dryRun']}{counts}>"


class RunFailed(FeedmillError):
    """The run failed or was stopped. Its counts say what it had written by then."""

    def __init__(self, run: Run) -> None:
        why = run.get("errorMessage") or run.result.get("message")
        said = f"Run {run.id} ended as {run.status}" + (f": {why}" if why else "")
        super().__init__(said, code=run.get("errorCode"))
        self.run = run


class RunHeld(FeedmillError):
    """The plan has holds, which a person must accept before it is applied."""

    code = "AWAITING_APPROVAL"

    def __init__(self, run: Run) -> None:
        advice = f"Run {run.id} needs approval. To apply it, call approve(run, accept_holds=True)"
        super().__init__("\n".join([advice, *describe_holds(run, "Held")]))
        self.run = run


def describe_holds(run: Run, heading: str) -> list[str]:
    """Each hold, with its examples below it."""
    lines = []
    for hold in run.holds:
        lines += [f"{heading}: {hold['message']}", *(f"  {each}" for each in hold.get("examples", ()))]
    return lines
