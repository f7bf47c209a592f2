"""What a run does towards a hold's limit, as counts that can be added up over a file's partitions."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from feedmill.engine.problems import EXAMPLES, NO_ROW
from feedmill.model.arrow.cells import Column, Positions

# Numbers of records, by part of the store.
Counts = Counter[str]


def count_parts(parts: Column) -> Counts:
    """`parts` names the part of each record."""
    return Counts({each["values"]: each["counts"] for each in pc.value_counts(parts.drop_null()).to_pylist()})


@dataclass(frozen=True)
class Limit:
    """The share of records that one kind of change may affect before the run is held."""

    reason: str
    entity: str
    # The words of the message after "The run would", with `{}` for "20 of 50".
    change: str
    percent: float
    # The words after those, with `{}` for the name of the part.
    place: str = ""


class Measure(BaseModel):
    """The records that one limit is about, in one partition or in all."""

    limit: Limit
    affected: Counts = Field(default_factory=Counts)
    # Lower bounds on the parts' sizes, from the file. They usually spare a look at the store.
    sizes: Counts = Field(default_factory=Counts)
    # The records that the run creates, which make up for deleted ones.
    created: Counts = Field(default_factory=Counts)
    # The first affected records of each part: their place in the file, part and description.
    examples: list[tuple[int, str, str]] = Field(default_factory=list)
    # Set if only what this sender lists is counted.
    sender: str | None = None
    # Which rule made it, and which of that rule's measures it is.
    order: tuple[int, int] = (0, 0)

    @classmethod
    def of(
        cls, limit: Limit, parts: Column, origin: Positions, describe: Callable[[Positions], Column]
    ) -> "Measure":
        """From each affected record's part and row. Records that no row lists come last."""
        if not len(parts):
            return cls(limit=limit)
        rank = np.where(origin == NO_ROW, np.iinfo(np.int64).max, origin)
        codes = np.asarray(parts.dictionary_encode().indices)
        at = np.lexsort((rank, codes))
        at = np.sort(at[np.arange(len(at)) - np.searchsorted(codes[at], codes[at]) < EXAMPLES])
        examples = zip(rank[at].tolist(), parts.take(at).to_pylist(), describe(at).to_pylist(), strict=True)
        return cls(limit=limit, affected=count_parts(parts), examples=list(examples))

    def first_examples(self, part: str | None = None) -> list[str]:
        in_order = sorted(self.examples, key=lambda example: example[0])
        return [text for _, its_part, text in in_order if part in (None, its_part)][:EXAMPLES]


def added_up(measures: Iterable[Measure]) -> list[Measure]:
    """One measure for each limit and sender, from those of a file's partitions in key order."""
    totals: dict[tuple[Limit, str | None], Measure] = {}
    for each in measures:
        nothing = Measure(limit=each.limit, sender=each.sender, order=each.order)
        total = totals.setdefault((each.limit, each.sender), nothing)
        total.affected += each.affected
        total.sizes += each.sizes
        total.created += each.created
        total.examples += each.examples
    return list(totals.values())
