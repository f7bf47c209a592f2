import copy
import random
from collections import Counter

from pydantic import ValidationError

from feedmill.model.errors import BadInput
from tests.engine.mapping.test_record_rules import RECORDS
from tests.profiles import save

HEADERS = ["Modell", "Nr", "Titel", "Aktiv", "Schlagworte", "Stoff", "Gramm", "Preis", "Bilder", "Pfad"]
ROWS = [
    "M1;0017;Hemd;ja;a/b;Wolle;140;4,20;https://a.example/1,https://a.example/2;Wear > Shirts",
    "M1;0018;;;;;x;;;>",
    ";;$ne;nein;/;__CLEAR__;1e9;-1;,;a>>b",
]
TEXTS = [
    *HEADERS,
    "",
    " ",
    "$set",
    "a.b",
    "{n}",
    "@x",
    "\\",
    "(",
    "*",
    ",",
    ">",
    "\x1f",
    "é",
    "__CLEAR__",
    "0",
]
FIELDS = ["productId", "skuId", "name", "name.fr-FR", "attr.", "attr.$a.b", "categoryCode", "path", "amount"]
FORMULAS = ["[Gramm] / 0", '"A-" & [Nr]', "[Preis] * 2", "[Aktiv]", "TRUE", "[None]"]
OPTIONS = {
    **dict.fromkeys(("column", "constant", "default", "defaultColumn", "split", "path"), TEXTS),
    "scale": ["0.000000000001", "999999", "1", "1e5"],
    **{option: [True] for option in ("lenient", "createOnly")},
    "match": ["gtin", "name", "skuId", "attr.Stoff"],
    "parameter": ["currency", "locationCode"],
    "values": [{"ja": ""}, {" ": "x"}, {"Hemd": "__CLEAR__", "HEMD": "y"}],
}


def mutated(chance):
    profile, pick = {"records": copy.deepcopy(RECORDS)}, chance.choice
    for _ in range(chance.randint(1, 4)):
        record = pick(profile["records"])
        fields, name = record["fields"], pick([*record["fields"]] * 4 + FIELDS)
        rule = fields.get(name, pick(HEADERS))
        option, text = pick([*OPTIONS]), pick(TEXTS)
        target, change = pick(
            [
                (
                    fields,
                    {
                        name: ({"column": rule} if isinstance(rule, str) else rule)
                        | {option: pick(OPTIONS[option])}
                    },
                )
            ]
            * 8
            + [(fields, {name: {"formula": pick(FORMULAS)}}), (profile, {"skip": pick(FORMULAS)})] * 2
            + [(profile, {"unpivot": {"columns": [pick(HEADERS), text], "name": "Size", "value": "Qty"}})]
            + [(profile, {"ignore": [f"Old {text}"]}), (record, {"sheet": "catalog"})]
            + [(record, {"merge": True}), (record, {"implied": True}), (record, {"when": text})]
            + [(profile, {"groupBy": pick(HEADERS), "carryDown": text}), (profile, {"groupBy": text})]
            + [
                (profile, {"headers": {pick(TEXTS): text}}),
                (profile, {"values": {text: {"ja": pick(TEXTS)}}}),
            ]
            + [(profile, {"records": [*profile["records"], record]}), (profile, {"extends": "shopify"})]
        )
        target.update(change)
    return profile


def test_any_profile_gives_a_plan_whose_counts_add_up_or_a_refusal(shop, tenant):
    seen, content = Counter(), "\n".join([";".join(HEADERS), *ROWS])
    for seed in range(60):
        chance = random.Random(seed)
        profile, mode = mutated(chance), chance.choice(["upsert", "upsert", "sync", "delete"])
        try:
            name = save(tenant, profileId=f"p{seed}", **profile)
            done = shop.send(
                content,
                profile=name,
                currency="EUR",
                mode=mode,
                dryRun=True,
                onUnknown=("reject", "skip")[seed % 2],
            )
        except (BadInput, ValidationError):
            seen["refused"] += 1
            continue
        except Exception as error:
            error.add_note(f"Seed {seed}: {profile}")
            raise
        seen["planned"] += 1
        assert done["successRecords"] + done["failedRecords"] + done["skippedRecords"] == len(ROWS), profile
    assert seen["planned"] > seen["refused"] > 0


def test_an_attributes_default_fills_only_the_blanks_of_new_records(shop, tenant):
    fields = {"productId": "No", "name": "Title", "attr.material": {"column": "Stuff", "default": "Cotton"}}
    name = save(tenant, records=[{"entity": "products", "merge": True, "fields": fields}])
    shop.send("productId,name\nOLD,Hat")
    assert shop.send("No,Title,Stuff\nOLD,Hat,\nA,Cap,\nB,Tee,Wool\nB,,", profile=name).errors == []
    values = {key: each["value"] for key, each in shop.stored("productAttributes").items()}
    assert values == {"A/material//": "Cotton", "B/material//": "Wool"}
