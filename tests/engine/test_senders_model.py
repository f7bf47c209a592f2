"""Random files of three senders and a person, and undos of the latest, agree with a model of plain dicts."""

import copy
import random

import pytest

from feedmill.stores.sql.migrations import migrate
from tests.shop import Shop

PRIORITIES = {"acme": 0, "beta": 0, "erp": 5}
KEYS, PERSON = ("K1", "K2", "K3", "K4"), None


def send(model, sender, rows, on_missing, can_deactivate):
    """Changes the model, and returns how many records are protected."""
    protected = set()
    for key, cells in rows.items():
        new = key not in model
        record = model.setdefault(key, {"values": {}, "owners": {}, "senders": set()})
        values, owners = record["values"], record["owners"]
        if new and can_deactivate:
            values["status"] = "DRAFT"
        for name, value in cells.items():
            owner, differs = owners.get(name, sender), values.get(name) != value
            if sender is PERSON:
                owners |= {name: PERSON} if differs and not new else {}
            elif owner == sender or (owner is not PERSON and PRIORITIES[sender] > PRIORITIES[owner]):
                owners[name] = sender
            else:
                protected |= {key} if differs else set()
                continue
            values[name] = value
        if sender is not PERSON:
            record["senders"].add(sender)
            if "was" in record:
                values["status"] = record.pop("was")
    for key, record in list(model.items()):
        if on_missing == "keep" or key in rows or sender not in record["senders"]:
            continue
        record["senders"].remove(sender)
        record["owners"] = {name: owner for name, owner in record["owners"].items() if owner != sender}
        if not record["senders"] and on_missing == "delete":
            del model[key]
        elif not record["senders"] and can_deactivate:
            record["was"], record["values"]["status"] = record["values"]["status"], "INACTIVE"
    return len(protected)


@pytest.mark.parametrize(
    ("job_type", "entity", "key", "other"),
    [
        ("CATALOG_IMPORT", "products", "productId", "brand"),
        ("INVENTORY_MULTI_SHEET_IMPORT", "locations", "locationCode", "type"),
    ],
    ids=["mongodb", "mysql"],
)
def test_senders_and_a_person_match_the_model(stores, tenant, job_type, entity, key, other):
    if entity == "locations":
        migrate()
    chance, shop, model, history, seen = random.Random(1), Shop(tenant, job_type), {}, [], set()
    for step in range(60):
        if history and chance.random() < 0.25:
            earlier, model = history.pop()
            done = shop.undo(earlier)
            assert not done["conflicts"], f"step {step}"
        else:
            sender = chance.choice([*PRIORITIES, *PRIORITIES, PERSON])
            on_missing = chance.choice(["keep", "deactivate", "delete", "delete"]) if sender else "keep"
            names = chance.choice([["name"], ["name", other]])
            rows = {
                each: {name: chance.choice("ab") for name in names}
                for each in chance.sample(KEYS, chance.randint(1, 2))
            }
            lines = [[key, *names], *([each, *cells.values()] for each, cells in rows.items())]
            params = {"sender": sender, "priority": PRIORITIES.get(sender, 0), "onMissing": on_missing}
            done = shop.send("\n".join(map(",".join, lines)), entity=entity, **params)
            history.append((done, copy.deepcopy(model)))
            protected = send(model, sender, rows, on_missing, can_deactivate=entity == "products")
            assert done["protected"] == protected, f"step {step}"
        assert shop.stored(entity) == {each: record["values"] for each, record in model.items()}, (
            f"step {step}"
        )
        seen |= {count for count in ("created", "updated", "deleted", "protected") if done[count]}
    assert len(seen) == 4
