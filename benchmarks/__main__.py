"""python -m benchmarks [CASE…] [--rounds N] [--alone | --fastest]"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

from benchmarks import huge, wide
from benchmarks.cases import CASES, EMULATED, FASTEST, OURS
from benchmarks.channel import channel
from benchmarks.formulas import formulas
from benchmarks.interfaces import interfaces
from benchmarks.journal import journal
from benchmarks.measure import Bench, Measure
from benchmarks.records import records
from tests.stack import Stack

Table = dict[str, dict[str, list[Measure]]]


def median(measures: list[Measure]) -> float:
    return statistics.median(each.seconds for each in measures)


def peers(contenders: dict[str, list[Measure]]) -> dict[str, float]:
    return {
        name: median(each)
        for name, each in contenders.items()
        if name != OURS and not name.startswith("limit")
    }


def close_enough(table: Table, name: str) -> bool:
    """A peer that was a fifth slower than the fastest cannot set the ratio, so it runs only once."""
    rivals = [peers(contenders) for contenders in table.values() if name in contenders]
    return not rivals or any(name in each and each[name] < 1.2 * min(each.values()) for each in rivals)


def is_wanted(options: argparse.Namespace, table: Table, name: str) -> bool:
    return not options.alone and (name in FASTEST or (not options.fastest and close_enough(table, name)))


def print_table(table: Table) -> None:
    print(f"\nMongoDB ran {'emulated' if EMULATED else 'natively'}.\n")
    print("| work | contender | median | rounds | peak memory | against the fastest peer |")
    print("|---" * 6 + "|")
    for work, contenders in table.items():
        for name, measures in sorted(contenders.items(), key=lambda each: each[0] != OURS):
            peak = max(each.megabytes or 0 for each in measures)
            rivals = peers(contenders).values() if name == OURS else ()
            ratio = f"{min(rivals) / median(measures):.1f}×" if rivals else ""
            cells = (
                work if name == OURS else "",
                name,
                f"{median(measures):.2f} s",
                len(measures),
                f"{peak:.0f} MB" if peak else "",
                ratio,
            )
            print("| " + " | ".join(map(str, cells)) + " |")


def main() -> None:
    others = (records, formulas, journal, channel, interfaces)
    cases = CASES | wide.CASES | huge.CASES | {each.__name__: each for each in others}
    parser = argparse.ArgumentParser(description="Time Feedmill beside its peers, on a new stack.")
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"By default those with peers. Any of: {', '.join(cases)}"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="Leave out the peers that can be left out.")
    parser.add_argument("--fastest", action="store_true", help="Of those, run only the hand-written scripts.")
    options = parser.parse_args()
    table: Table = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder, "home")).up() as stack:
        bench = Bench(stack, Path(folder))
        for case in options.cases or CASES:
            for _ in range(options.rounds):
                earlier = {work: dict(contenders) for work, contenders in table.items()}
                for work, name, measure in cases[case](bench, partial(is_wanted, options, earlier)):
                    table[work][name].append(measure)
                    print(
                        f"{work}: {name} {measure.seconds:.2f} s, {measure.megabytes or 0:.0f} MB",
                        file=sys.stderr,
                    )
    print_table(table)


main()
