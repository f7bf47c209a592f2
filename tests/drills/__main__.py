"""The drills and the load test, on stacks of their own. See docs/reliability.md."""

import argparse
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from tests.drills import programme
from tests.drills.runner import LOADS, drill_sites, put_under_load, say
from tests.drills.sites import SITES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = ", ".join(["faults", "ordinary", *SITES, *LOADS])
    parser.add_argument("only", nargs="*", help=f"drills by number, fault or first workload, or: {names}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--list", action="store_true", help="show the drills, and run none")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the sites' data and logs here")
    asked = parser.parse_args()
    only, every = asked.only or ["faults", *LOADS], programme.draw(asked.seed)
    for name in set(only) - set(LOADS):
        if not any(programme.is_named(drill, [name]) for drill in every):
            parser.error(f"No drill is called '{name}'. See --list")
    chosen = [drill for drill in every if programme.is_named(drill, only)]
    if asked.list:
        for drill in chosen:
            kinds = [kind.__name__ for kind in drill.kinds]
            print(f"{drill.number:2} {drill.fault:16}", *kinds, *([f"({drill.moment})"] if kinds else []))
        return False
    with nullcontext(asked.keep) if asked.keep else tempfile.TemporaryDirectory(prefix="drills-") as name:
        folder, loads = Path(name).resolve(), [name for name in LOADS if name in only]
        broken = put_under_load(folder, loads) if loads else []
        broken += drill_sites(folder, chosen, asked.seed) if chosen else []
    say("Some promises were broken:" if broken else "No promise was broken, and no secret leaked.", *broken)
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())
