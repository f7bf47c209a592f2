"""Random imports in every mode, and undos of any of them, agree with a model that is plain dicts."""

import copy
import random
from dataclasses import dataclass

import pytest

from feedmill.stores.sql.migrations import migrate
from tests.shop import Shop


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    key: str
    # The first is required.
    fields: dict


PARENTS, CHILDREN = ("P1", "P2", "P3"), ("C1", "C2", "C3", "C4")
WORDS, NUMBERS = ("a", "b"), ("1", "2.5")
CATALOG = (
    Kind("products", "productId", {"name": WORDS, "brand": WORDS, "name.de": WORDS}),
    Kind("skus", "skuId", {"productId": PARENTS, "weight": NUMBERS, "name": WORDS}),
)
INVENTORY = (
    Kind("locations", "locationCode", {"name": WORDS, "type": WORDS, "status": WORDS}),
    Kind(
        "reservations",
        "reservationId",
        {"locationCode": PARENTS, "skuId": ("S",), "quantity": NUMBERS, "orderId": WORDS},
    ),
)
REQUIRED = {
    "products": {"name"},
    "skus": {"productId"},
    "locations": {"name"},
    "reservations": {"locationCode", "skuId", "quantity"},
}


class Model:
    def __init__(self, parent, child):
        self.parent, self.child = parent, child
        self.records = {parent.name: {}, child.name: {}}

    def fits(self, kind, record):
        orphan = kind is self.child and record.get(self.parent.key) not in self.records[self.parent.name]
        return REQUIRED[kind.name] <= set(record) and not orphan

    def delete(self, kind, key):
        if kind is self.child or all(
            each[self.parent.key] != key for each in self.records[self.child.name].values()
        ):
            self.records[kind.name].pop(key, None)

    def send(self, tables, mode):
        for kind, rows in tables.items():
            stored = self.records[kind.name]
            for key, cells in rows.items():
                merged = stored.get(key, {}) | {name: value for name, value in cells.items() if value}
                record = {name: value for name, value in merged.items() if value != "__CLEAR__"}
                allowed = {"create": key not in stored, "update": key in stored, "delete": False}.get(
                    mode, True
                )
                if allowed and self.fits(kind, record):
                    stored[key] = record
        for kind, rows in reversed(tables.items()):
            for key in {"delete": set(rows), "sync": set(self.records[kind.name]) - set(rows)}.get(mode, ()):
                self.delete(kind, key)

    def undo(self, before, after):
        for kind in (self.parent, self.child):
            stored = self.records[kind.name]
            for key, old in before[kind.name].items():
                new, now = after[kind.name].get(key), stored.get(key)
                if new is None and now is None:
                    record = old
                elif new is None or now is None:
                    continue
                else:
                    back = {name: old.get(name) for name in kind.fields if now.get(name) == new.get(name)}
                    record = {name: value for name, value in (now | back).items() if value}
                if self.fits(kind, record):
                    stored[key] = dict(record)
        for kind in (self.child, self.parent):
            for key in set(after[kind.name]) - set(before[kind.name]):
                if self.records[kind.name].get(key) == after[kind.name][key]:
                    self.delete(kind, key)


def random_rows(chance, kind, keys):
    names = [name for name in kind.fields if chance.random() < 0.85]
    return {
        key: {name: chance.choice([*kind.fields[name] * 6, "", "__CLEAR__"]) for name in names}
        for key in chance.sample(keys, chance.randint(1, len(keys)))
    }


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("job_type", "kinds"),
    [("CATALOG_IMPORT", CATALOG), ("INVENTORY_MULTI_SHEET_IMPORT", INVENTORY)],
    ids=["mongodb", "mysql"],
)
def test_imports_and_undos_match_the_model(stores, tenant, job_type, kinds, seed):
    chance, shop, model, history = random.Random(seed), Shop(tenant, job_type), Model(*kinds), []
    if kinds is INVENTORY:
        migrate()
        shop.send("skuId\nS")
    for step in range(100):
        before = copy.deepcopy(model.records)
        if history and chance.random() < 0.35:
            earlier, *states = chance.choice(history[-4:])
            done = shop.undo(earlier)
            model.undo(*states)
        else:
            mode = chance.choice(["upsert", "upsert", "create", "update", "delete", "sync"])
            chosen = chance.choice([[0], [1], [0, 1], [0, 1]])
            tables = {kinds[at]: random_rows(chance, kinds[at], (PARENTS, CHILDREN)[at]) for at in chosen}
            sheets = {
                kind.name: [
                    [kind.key, *next(iter(rows.values()))],
                    *([key, *cells.values()] for key, cells in rows.items()),
                ]
                for kind, rows in tables.items()
            }
            done = shop.send(sheets=sheets, mode=mode, syncScope="all")
            model.send(tables, mode)
        history.append((done, before, copy.deepcopy(model.records)))
        for kind in kinds:
            found = {
                key: {n: v for n, v in each.items() if n in kind.fields}
                for key, each in shop.stored(kind.name).items()
            }
            assert found == model.records[kind.name], f"step {step}"
    assert all(
        sum(done[count] for done, *_ in history) for count in ("created", "updated", "deleted", "conflicts")
    )
