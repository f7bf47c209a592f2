"""Keeps a tree a tree: no cycle, no orphan, and the right path on every node."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.validate.planner import Planner
from feedmill.engine.validate.records import Records
from feedmill.engine.validate.rule import Rule
from feedmill.model.arrow.columns import differ
from feedmill.model.entity import KEY
from feedmill.stores.contract import Changes

MAX_DEPTH = 32
Parents = dict[str, str | None]


@dataclass(frozen=True)
class Tree(Rule):
    """Rejects moves that would make a cycle, and keeps the path of every node up to date."""

    parent: str
    # The derived field that lists the codes from the root down.
    path: str

    def check(self, records: Records, planner: Planner) -> None:
        found = planner.store.find(records.entity, [self.parent, self.path])
        stored: Parents = dict(zip(found[KEY].to_pylist(), found[self.parent].to_pylist(), strict=True))
        codes, wanted = records.key.to_pylist(), records.after(self.parent).to_pylist()
        moving = records.changed(self.parent)
        # A rejected node stays where it is stored, which may in turn close another cycle.
        while True:
            moved = {codes[at]: at for at in np.flatnonzero(records.kept & moving).tolist()}
            parents = stored | {code: wanted[at] for code, at in moved.items()}
            paths, faults = _walk(parents, moved, stored)
            if not faults:
                break
            reasons: list[str | None] = [None] * len(records)
            for code, reason in faults.items():
                records.bad[moved[code]], reasons[moved[code]] = True, reason
            records.reject_each(self.parent, pa.array(reasons, pa.string()))

        def joined(nodes: list[str]) -> pa.Array:
            return pa.array([" > ".join(paths.get(code, ())) or None for code in nodes], pa.string())

        records.given[self.path] = pc.if_else(records.exists, None, joined(codes))
        records.keep(np.argsort([len(paths.get(code, ())) for code in codes], kind="stable"))
        new = joined(list(stored))
        if len(stale := np.flatnonzero(differ(found[self.path], new))):
            changes = Changes(
                records.entity, "update", found[KEY], {self.path: found[self.path]}, {self.path: new}
            )
            planner.upkeep.append(changes.take(stale))


def _walk(
    parents: Parents, moved: dict[str, int], stored: Parents
) -> tuple[dict[str, tuple[str, ...]], dict[str, str | None]]:
    """Each reachable node's path, and the moved nodes to reject. The reference check explains orphans."""
    children = defaultdict(list)
    for code, parent in parents.items():
        children[parent].append(code)
    paths: dict[str, tuple[str, ...]] = {code: (code,) for code in children[None]}
    faults: dict[str, str | None] = {}
    queue = list(paths)
    for code in queue:
        for child in children[code]:
            paths[child] = (*paths[code], child)
            if len(paths[child]) <= MAX_DEPTH:
                queue.append(child)
            elif culprit := next((each for each in reversed(paths[child]) if each in moved), None):
                faults[culprit] = f"The tree would be more than {MAX_DEPTH} levels deep"

    seen = set(paths)
    for start in moved:
        trail: dict[str, int] = {}
        at: str | None = start
        while at in parents and at not in seen and at is not None:
            seen.add(at)
            trail[at] = len(trail)
            at = parents[at]
        if at in trail:
            cycle = list(trail)[trail[at] :]
            shown = " > ".join([*cycle, at][:8]) + (" …" if len(cycle) > 7 else "")
            faults |= {code: f"The parents would form a cycle: {shown}" for code in cycle if code in moved}

    orphans = [code for code in moved if parents[code] is not None and parents[code] not in parents]
    queue = [*faults, *orphans]
    for code in queue:
        faults.setdefault(code, None)
        if code not in stored:
            queue += [child for child in children.pop(code, ()) if child in moved]
    return paths, faults
