import io
import json
import re
from datetime import UTC, datetime

import openpyxl
import pytest

from feedmill.domains.privacy import export_register
from feedmill.domains.privacy.declarations import DEFAULT_MAP, GDPR_EXPORT
from feedmill.domains.privacy.disclosure import Disclosure
from feedmill.model.errors import BadInput, Conflict, FeedmillError
from tests.customers import CARD, Customer, stored, traces, unpacked


def rows(done):
    book = openpyxl.load_workbook(io.BytesIO(done.file("downloadUrl")))
    sheets = {sheet.title: list(sheet.values) for sheet in book}
    return {
        name: [dict(zip(found[0], row, strict=True)) for row in found[1:]] for name, found in sheets.items()
    }


def test_both_files_hold_every_personal_value_and_no_secret(exports, tenant, tmp_path):
    ada, neighbour = Customer(tenant, "u1"), Customer(tenant)
    twin = Customer(tenant.upper(), "u1", email=ada.email)
    ada.change(nickname=f"nick-{ada.marker}", resetToken=ada.secret)
    done = exports.send(userId="u1")
    values = set(re.findall(rf"\w+-{ada.marker}", str(stored(tenant)))) - {f"id-{ada.marker}"}
    assert len(values) == 17
    for link in ("downloadUrl", "jsonUrl"):
        text = unpacked(done.file(link)).decode()
        assert [value for value in (*values, ada.email) if value not in text] == []
        assert [value for value in (ada.secret, CARD, neighbour.marker, twin.marker) if value in text] == []
    assert done["unclassifiedFields"] == ["users.nickname", "users.resetToken"]
    assert traces(ada.marker, tmp_path, ["foundation"]) == {"gdpr-export.xlsx", "gdpr-export.json"}


def test_the_workbook_has_a_row_for_the_user_and_for_each_item_ordered(exports, tenant):
    ada = Customer(tenant)
    ada.change(dateOfBirth=datetime(1990, 1, 2, tzinfo=UTC))
    done = exports.send(email=f" {ada.email.title()} ")
    sheets = rows(done)
    assert list(sheets) == ["User", "Orders"]
    (user,) = sheets["User"]
    assert (user["DOB"], user["Status"]) == ("1990-01-02", "ACTIVE")
    assert user["Payment Cards"] == "brand: VISA, expiry: 04/31, number: **** 1111"
    assert [list(row.values())[1:13] for row in sheets["Orders"][2:]] == [
        ["2025-03-04T05:06:00Z", "DELIVERED", "0017", "=Mug", 2, 9.95, None, None, 4.9, 7.14, 0, 44.7],
        ["2025-03-04T05:06:00Z", "DELIVERED", "0018", "=Mug", 2, 9.95, "POST", "SHIPPED", 4.9, 7.14, 0, 44.7],
    ]
    assert done["totalRecords"] == 5
    assert [(part.stage, part.step) for part in done.slices] == [(0, "user"), (0, "orders"), (1, "files")]


def test_a_guest_is_found_by_email_alone(exports, tenant):
    guest = Customer(tenant, guest=True)
    guest.order(email=f" {guest.email}", userId=None, items=[])
    guest.order(email=guest.email, userId="another")
    sheets = rows(exports.send(**GDPR_EXPORT.conceal(tenant, {"email": guest.email})))
    assert [user["Email"] for user in sheets["User"]] == [guest.email]
    assert len(sheets["Orders"]) == 3


def test_a_long_list_continues_in_the_rows_below(exports, tenant):
    ada = Customer(tenant)
    ada.add("lists", items=[f"wish-{number}" for number in range(9000)])
    text = "".join(row["Lists"] for row in rows(exports.send(userId=ada.id))["User"])
    assert len(re.findall(r"wish-\d+", text)) == 9000


def test_an_unknown_or_ambiguous_person_fails_without_naming_the_email(exports, tenant):
    ada, bob = Customer(tenant, "a"), Customer(tenant, "b")
    Customer(tenant, "c", email=ada.email.upper())
    cases = [
        ({"userId": "nobody"}, "GDPR_PERSON_NOT_FOUND"),
        ({"email": f"x{ada.email}"}, "GDPR_PERSON_NOT_FOUND"),
        ({"email": "ref:guest:orders:{"}, "GDPR_PERSON_NOT_FOUND"),
        ({"email": ada.email}, "GDPR_PERSON_AMBIGUOUS"),
        ({"email": bob.email, "userId": "a"}, "GDPR_PERSON_AMBIGUOUS"),
    ]
    for given, code in cases:
        concealed = GDPR_EXPORT.conceal(tenant, given)
        assert GDPR_EXPORT.conceal(tenant, concealed) == concealed
        with pytest.raises(BadInput) as refusal:
            exports.send(**concealed)
        assert refusal.value.code == code
        assert "zq" not in f"{concealed} {refusal.value}"


def test_guest_orders_under_a_shared_email_are_shown_to_neither_user(exports, tenant):
    ada = Customer(tenant)
    other = Customer(tenant, email=ada.email)
    done = exports.send(userId=ada.id)
    assert other.marker not in done.file("jsonUrl").decode()
    assert "2 guest records were left out: another user has the same email" in done["warnings"]


def test_an_operator_supplies_the_notice_and_the_map(exports, tenant, tmp_path, monkeypatch):
    declared = DEFAULT_MAP.model_dump()
    declared["users"]["fields"] |= {"phone": "mask", "gender": "erase"}
    (tmp_path / "map.json").write_text(json.dumps(declared))
    (tmp_path / "notice.txt").write_text("Verantwortlich: Müller GmbH", "utf-8")
    monkeypatch.setenv("FEEDMILL_GDPR_MAP", str(tmp_path / "map.json"))
    monkeypatch.setenv("FEEDMILL_GDPR_NOTICE", str(tmp_path / "notice.txt"))
    ada = Customer(tenant, 42)
    found = json.loads(exports.send(userId=42).file("jsonUrl"))
    assert found["article15Notice"] == "Verantwortlich: Müller GmbH"
    assert found["data"]["users"][0]["phone"] == f"**** {ada.marker[-4:]}"
    assert "gender" not in found["data"]["users"][0]

    declared["orders"]["fields"]["total"] = {"keep": ""}
    (tmp_path / "map.json").write_text(json.dumps(declared))
    with pytest.raises(FeedmillError, match=r"FEEDMILL_GDPR_MAP: orders\.fields\.total"):
        exports.send(userId=42)


def test_files_go_when_they_expire(exports, tenant, tmp_path, monkeypatch):
    ada, bob = Customer(tenant), Customer(tenant)
    exports.send(userId=ada.id), exports.send(userId=bob.id)
    export_register.database()[export_register.REGISTER].update_one(
        {"userId": ada.id}, {"$currentDate": {"expiresAt": True}}
    )
    export_register.expire()
    assert not traces(ada.marker, tmp_path, [])
    assert traces(bob.marker, tmp_path, [])


def test_an_export_that_an_erasure_overtakes_fails_and_leaves_nothing(exports, erasures, tenant, tmp_path):
    ada = Customer(tenant)
    feed, run, work = exports.plan(userId=ada.id)
    feed.apply(run, work.slices[0], [])
    assert traces(ada.marker, tmp_path, []) == {"user.json"}
    erasures.send(userId=ada.id)
    with pytest.raises(Conflict, match="erased meanwhile"):
        feed.apply(run, work.slices[1], [])
    assert not traces(ada.marker, tmp_path)


@pytest.mark.parametrize(
    "secret",
    [
        {"password_hash": "x"},
        {"PWD": "x"},
        {"security": {"mfaSecret": "x", "recoveryCodes": ["x"]}},
        {"devices": [{"pushToken": "x"}]},
        {"customProperties": [{"name": "APIKey", "value": "x"}]},
        {"legacy": "$2b$12$x"},
        {"login": "eyJhbGciOiJIUzI1NiJ9.e30.x"},
        {"blob": b"x"},
        {"lastCall": "Bearer eyJhbGciOiJIUzI1NiJ9.e30.x"},
        {"lastMail": "https://shop.test/reset?user=1&resetToken=x"},
        {"securityQuestions": [{"question": "Pet", "answer": "x"}]},
        {"legal_hold": {"case": "x"}},
    ],
)
def test_a_secret_is_withheld_at_any_depth(secret):
    disclosure = Disclosure(DEFAULT_MAP.users)
    assert "x" not in json.dumps(disclosure.of(secret))
    assert disclosure.withheld == {f"users.{next(iter(secret))}"}


def test_ordinary_fields_are_not_taken_for_secrets():
    record = {
        "pinCode": "560001",
        "secretary": "Al",
        "hashtag": "a",
        "passport": "P1",
        "phone": "4915112345678",
    }
    assert Disclosure(DEFAULT_MAP.users).of(record) == record


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (CARD, "**** 1111"),
        (int(CARD), "**** 1111"),
        (
            "Paid with 4111 1111 1111 1111 123, then 3782-822463-10005.",
            "Paid with **** 1111 123, then **** 0005.",
        ),
        ("Parcel 4111111111111112", "Parcel 4111111111111112"),
    ],
)
def test_a_card_number_is_masked_wherever_it_stands(value, shown):
    assert Disclosure(DEFAULT_MAP.users).of({"note": value}) == {"note": shown}


def test_classify_can_hide_a_field_but_never_reveal_a_secret(exports, tenant):
    ada = Customer(tenant, resetToken="first", apiKey="second", score="third")
    rules = {"users.resetToken": "export", "users.apiKey": {"keep": "Handy"}, "users.score": "erase"}
    done = exports.send(userId=ada.id, classify=rules)
    (user,) = json.loads(done.file("jsonUrl"))["data"]["users"]
    assert (user.keys() & {"resetToken", "apiKey", "score"}, done["unclassifiedFields"]) == (set(), [])
