import json
from contextlib import contextmanager
from datetime import timedelta, timezone

import pytest
from bson import DatetimeMS
from pydantic import ValidationError
from pymongo.collection import Collection

from feedmill.domains.privacy.data_map import Holder
from feedmill.domains.privacy.declarations import DEFAULT_MAP, GDPR_DELETE
from feedmill.domains.privacy.receipts import RECEIPTS
from feedmill.model.errors import BadInput, Conflict, Refused
from feedmill.stores.mongo.connection import database
from tests.customers import Customer, ago, collection, stored, traces

PERSONAL = ("email", "phone", "shippingAddress", "billingAddress", "ipAddress")


def receipts(tenant):
    return list(database()[RECEIPTS].find({"instanceId": tenant}, sort=["startedAt", "place"]))


def counts(result):
    return [result[f"{name}Records"] for name in ("total", "success", "failed", "skipped")]


class Killed(BaseException):
    pass


@contextmanager
def before_each_write(monkeypatch, act):
    def watched(write):
        def call(self, *arguments, **options):
            act(self.name)
            return write(self, *arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("insert_many", "update_many", "delete_many"):
            patch.setattr(Collection, name, watched(getattr(Collection, name)))
        yield


def test_a_sweep_leaves_no_marker_and_touches_nobody_else(exports, erasures, tenant, tmp_path):
    ada = Customer(tenant, "u1", deleted=31)
    ada.change(**{"nickname": ada.marker, "auth": {"refresh": [ada.secret]}})
    spared = [Customer(tenant), Customer(tenant, deleted=29), Customer(tenant, deleted=99, legalHold=True)]
    Customer(tenant.upper(), "u1", deleted=31, email=ada.email.replace("zq", "zq "))
    export, _ = exports.send(email=ada.email), exports.send(userId=spared[0].id)
    before, elsewhere = stored(tenant), stored(tenant.upper())
    assert {"users", "orders", "gdpr-export.xlsx"} < traces(ada.marker, tmp_path)

    done = erasures.send(retentionDays=30)

    assert traces(ada.marker, tmp_path) == traces(ada.secret, tmp_path) == set()
    assert traces(spared[0].marker, tmp_path, []) == {"gdpr-export.xlsx", "gdpr-export.json"}
    after = stored(tenant)
    assert stored(tenant.upper()) == elsewhere
    for name, records in before.items():
        others = [one for one in records if one.get("userId") != "u1" and one["_id"] != ada.guest_order]
        assert len(others) >= 3
        assert [one for one in others if one not in after[name]] == []
    kept = [
        {name: value for name, value in order.items() if name not in PERSONAL} for order in before["orders"]
    ]
    assert after["orders"][:2] == kept[:2]
    assert set(ada.user) == {
        "_id",
        "instanceId",
        "userId",
        "status",
        "deletedAt",
        "createdAt",
        "email",
        "erasedAt",
    }
    assert counts(done) == [2, 1, 0, 1]
    assert (done["verified"], done["unclassifiedFields"]) == (True, ["users.auth", "users.nickname"])
    (receipt,) = receipts(tenant)
    assert (receipt["userId"], receipt["status"], receipt["exports"]) == ("u1", "ERASED", [export.run.id])
    assert receipt["records"] == done["erased"] == dict.fromkeys(before, 1) | {"orders": 2}

    assert counts(erasures.send(retentionDays=30)) == [1, 0, 0, 1]
    assert (stored(tenant), receipts(tenant)) == (after, [receipt])


def test_an_erasure_killed_before_any_write_is_finished_by_a_retry_or_the_next_sweep(
    exports, erasures, tenant, tmp_path, monkeypatch
):
    for last in range(100):
        ada = Customer(tenant, deleted=31)
        exports.send(userId=ada.id)
        feed, run, work = erasures.plan(retentionDays=30)
        writes = iter(range(last))

        def kill(name, writes=writes):
            if next(writes, None) is None:
                raise Killed

        try:
            with before_each_write(monkeypatch, kill):
                feed.apply(run, work.slices[0], [])
            break
        except Killed:
            done = erasures.apply(feed, run, work) if last % 2 else erasures.send(retentionDays=30)
        assert counts(done) == [1, 1, 0, 0]
        assert not traces(ada.marker, tmp_path, [])
        assert ada.marker not in str(stored(tenant)).lower()
        assert not last % 2 or done["erased"]["orders"] == 2
    assert 10 < last < 99


def test_dates_and_statuses_count_however_they_are_stored(erasures, tenant):
    east = timezone(timedelta(hours=14))
    due = [Customer(tenant, status="deleted", deletedAt=ago(30.2).astimezone(east).isoformat())]
    due += [Customer(tenant, 7, status="DELETED", deletedAt=f"{ago(40):%F}", legalHold="false")]
    due[0].change(dateOfBirth=DatetimeMS(-(10**14)))
    due[1].add("lists", userId=7.0)
    unusable = (None, "soon", "0001-01-01T00:00:00")
    spared = [Customer(tenant, status="DELETED", deletedAt=when) for when in (*unusable, f"{ago(29):%FT%TZ}")]
    spared += [Customer(tenant, deletedAt=ago(99))]
    done = erasures.send(retentionDays="30")
    assert ["firstName" in each.user for each in due + spared] == [False] * 2 + [True] * 5
    assert stored(tenant, userId=7)["lists"] == []
    assert due[0].user["email"] != due[1].user["email"]
    assert done["warnings"] == ["3 deleted users were left alone: they lack a userId or a date in deletedAt"]


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"retentionDays": -1},
        {"retentionDays": False},
        {"retentionDays": 1, "userId": " "},
        {"userId": "a@b.c"},
    ],
)
def test_whom_to_erase_is_never_guessed(given):
    with pytest.raises(ValidationError):
        GDPR_DELETE.params.model_validate(given)


def test_an_unclassified_field_on_an_order_stops_all_before_any_write(erasures, tenant, tmp_path):
    _, bob = Customer(tenant, "a", deleted=31), Customer(tenant, "b", deleted=31)
    order = bob.order(email=bob.email, channel="web", items=[{"skuId": "1", "engraving": bob.marker}])
    before = stored(tenant)
    refused = erasures.send(retentionDays=30).report
    assert refused.failure.code == "GDPR_UNCLASSIFIED_FIELD"
    assert refused.result.to_json()["fieldsToClassify"] == ["orders.channel", "orders.items.engraving"]
    assert (stored(tenant), receipts(tenant)) == (before, [])

    rules = {"orders.channel": {"keep": "Statistics"}, "orders.items.engraving": "export"}
    erasures.send(retentionDays=30, classify=rules | {"orders.phone": {"keep": "The map stands"}})
    assert not traces(bob.marker, tmp_path)
    found = collection("orders").find_one(order)
    assert (found["channel"], found["items"]) == ("web", [{"skuId": "1"}])


def test_a_request_erases_an_active_user_and_closes_the_account(erasures, tenant, tmp_path):
    ada, due = Customer(tenant), Customer(tenant, deleted=99)
    done = erasures.send(retentionDays=30, **GDPR_DELETE.conceal(tenant, {"email": ada.email}))
    assert not traces(ada.marker, tmp_path)
    assert (ada.user["status"], due.user["email"]) == ("DELETED", due.email)
    assert [(one["_id"], one["basis"]) for one in receipts(tenant)] == [(done["receiptId"], "request")]
    before = stored(tenant)
    assert erasures.send(userId=ada.id)["usersAnonymized"] == 0
    assert stored(tenant) == before


def test_a_guest_is_erased_with_their_export(exports, erasures, tenant, tmp_path):
    guest = Customer(tenant, guest=True)
    guest.order(_id={"shop": 1, "number": tenant}, email=guest.email)
    exports.send(email=guest.email)
    given = GDPR_DELETE.conceal(tenant, {"email": guest.email})
    assert erasures.send(**given)["erased"]["orders"] == 2
    assert not traces(guest.marker, tmp_path)
    with pytest.raises(BadInput, match="not found"):
        erasures.send(**given)


def test_an_export_made_for_a_guest_goes_with_the_account_that_they_opened_later(
    exports, erasures, tenant, tmp_path
):
    guest = Customer(tenant, guest=True)
    exports.send(email=guest.email)
    erasures.send(userId=Customer(tenant, email=guest.email).id)
    assert not traces(guest.marker, tmp_path)


def test_a_guests_export_goes_with_the_account_that_took_over_their_order(
    exports, erasures, tenant, tmp_path
):
    guest, ada = Customer(tenant, guest=True), Customer(tenant)
    export = exports.send(email=guest.email)
    collection("orders").update_one({"_id": guest.guest_order}, {"$set": {"userId": ada.id}})
    erasures.send(userId=ada.id)
    assert not traces(guest.marker, tmp_path, [])
    assert receipts(tenant)[0]["exports"] == [export.run.id]


def test_an_export_is_erased_even_if_nothing_else_is_left_of_its_user(exports, erasures, tenant, tmp_path):
    ada = Customer(tenant)
    exports.send(userId=ada.id)
    for name in stored(tenant):
        collection(name).delete_many({"instanceId": tenant})
    assert erasures.send(userId=ada.id)["exportsDeleted"] == 1
    assert not traces(ada.marker, tmp_path, [])


def test_an_email_that_is_only_on_a_users_orders_erases_nobody_and_says_whose_they_are(erasures, tenant):
    ada = Customer(tenant, "u1")
    ada.order(userId="u1", email="friend@example.com")
    with pytest.raises(BadInput, match=r"not found.* on records of u1"):
        erasures.send(**GDPR_DELETE.conceal(tenant, {"email": "friend@example.com"}))
    assert ada.user["email"] == ada.email


def test_an_email_may_lie_within_an_object_which_then_cannot_be_kept(erasures, tenant, tmp_path, monkeypatch):
    declared = DEFAULT_MAP.model_dump()
    declared["users"] |= {"emailField": "contact.email", "fields": {"contact": "export"}}
    (tmp_path / "map.json").write_text(json.dumps(declared))
    monkeypatch.setenv("FEEDMILL_GDPR_MAP", str(tmp_path / "map.json"))
    ada = Customer(tenant)
    ada.change(contact={"email": ada.email, "fax": ada.marker})
    assert erasures.send(email=ada.email)["verified"]
    assert ada.marker not in str(stored(tenant)).lower()
    with pytest.raises(ValidationError, match="cannot be kept"):
        Holder.model_validate(declared["users"] | {"fields": {"contact": {"keep": "Handy"}}})


def test_guest_orders_under_a_shared_email_go_with_the_last_of_its_users(erasures, tenant, tmp_path):
    old = Customer(tenant, deleted=99)
    new, newer = (Customer(tenant, email=old.email) for _ in "ab")
    done = erasures.send(retentionDays=30)
    assert done["warnings"] == ["3 guest records were left alone: another user has the same email"]
    assert "phone" in collection("orders").find_one(new.guest_order)
    for each in (new, newer):
        each.change(status="DELETED", deletedAt=ago(31))
    assert erasures.send(retentionDays=30)["erased"]["orders"] == 5
    assert not traces(old.marker, tmp_path)


def test_a_legal_hold_on_the_user_or_an_order_refuses_a_request(erasures, tenant):
    ada, guest = Customer(tenant, legal_hold={"case": 1}), Customer(tenant, guest=True)
    guest.order(email=guest.email, legalHold=True)
    before = stored(tenant)
    for each in (ada, guest):
        with pytest.raises(Conflict, match="legal hold"):
            erasures.send(email=each.email)
    assert stored(tenant) == before


def test_a_hold_or_a_restored_account_counts_even_after_the_plan(erasures, tenant):
    held, restored, gone = (Customer(tenant, name, deleted=31) for name in "abc")
    planned = erasures.plan(retentionDays=30)
    held.change(legalHold=True), restored.change(status="ACTIVE")
    before = [stored(tenant, userId=each.id) for each in (held, restored)]
    assert counts(erasures.apply(*planned)) == [3, 1, 0, 2]
    assert [stored(tenant, userId=each.id) for each in (held, restored)] == before
    assert [one["status"] for one in receipts(tenant)] == ["HELD", "RESTORED", "ERASED"]
    assert "firstName" not in gone.user


def test_a_dry_run_changes_nothing_and_its_approval_erases_only_whom_it_showed(erasures, tenant):
    Customer(tenant, "a", deleted=31)
    before = stored(tenant)
    shown = erasures.send(retentionDays=30, dryRun=True)
    assert (stored(tenant), receipts(tenant)) == (before, [])
    assert (counts(shown), shown["erased"]["orders"], shown["verified"]) == ([1, 1, 0, 0], 2, False)
    assert GDPR_DELETE.changes(shown.run, 1, 10).total == 1
    late = Customer(tenant, "b", deleted=31)
    run = erasures.new_run(GDPR_DELETE, {"retentionDays": 30})
    assert counts(erasures.apply(GDPR_DELETE, run, GDPR_DELETE.confirm(run, shown.run))) == [1, 1, 0, 0]
    assert late.user["email"] == late.email


def test_a_user_whom_the_store_refuses_fails_alone_and_is_finished_later(erasures, tenant, tmp_path):
    people = [Customer(tenant, name, deleted=31) for name in "abcde"]
    stuck = people[1]
    rule = {"$or": [{"_id": {"$ne": stuck.guest_order}}, {"email": {"$exists": True}}]}
    feed, run, work = erasures.plan(retentionDays=30, threshold=10)
    database("oms").command("collMod", "orders", validator=rule)
    try:
        with pytest.raises(Refused, match="refused the change to orders"):
            feed.apply(run, work.slices[0], [])
    finally:
        database("oms").command("collMod", "orders", validator={})
    report = feed.report(run, work.slices)
    assert (counts(report.result.to_json()), report.result.verified) == ([5, 4, 1, 0], False)
    assert "1 of 5 people" in report.failure.message
    assert feed.errors(run, 1, 10).total == 1
    assert ["firstName" in each.user for each in people] == [False, True, False, False, False]
    assert counts(erasures.apply(feed, run, work)) == [5, 5, 0, 0]
    assert not traces(stuck.marker, tmp_path)


def test_data_that_comes_back_is_noticed_and_the_receipt_says_so(erasures, tenant, monkeypatch):
    ada = Customer(tenant, deleted=31)
    planned = erasures.plan(retentionDays=30)
    with (
        before_each_write(monkeypatch, lambda name: name == "orders" and ada.add("lists", name=ada.marker)),
        pytest.raises(Refused, match="still in lists"),
    ):
        erasures.apply(*planned)
    assert [(one["status"], one["verifiedAt"]) for one in receipts(tenant)] == [("FAILED", None)]
    assert erasures.apply(*planned)["verified"]


def test_a_chunk_takes_the_same_writes_for_one_user_as_for_many(erasures, tenant, monkeypatch):
    def writes(users):
        made = []
        for _ in range(users):
            Customer(tenant, deleted=31)
        with before_each_write(monkeypatch, made.append):
            assert erasures.send(retentionDays=30)["successRecords"] == users
        return made

    assert writes(1) == writes(8)


def test_a_sweep_leaves_guest_orders_that_were_placed_after_the_account_was_deleted(erasures, tenant):
    ada = Customer(tenant, deleted=400)
    orders = collection("orders")
    orders.update_one({"_id": ada.guest_order}, {"$set": {"orderDate": ago(500)}})
    later = [ada.order(email=ada.email, status="PENDING", orderDate=date) for date in (ago(0), None)]
    before = list(orders.find({"_id": {"$in": later}}))
    done = erasures.send(retentionDays=30)
    assert list(orders.find({"_id": {"$in": later}})) == before
    assert "email" not in orders.find_one(ada.guest_order)
    assert (done["verified"], receipts(tenant)[0]["guestRecordsLeft"]) == (True, 2)
    assert done["warnings"] == [
        "2 guest records were left alone: they were made after the account was deleted"
    ]


def test_erasing_an_old_email_names_the_user_whose_order_keeps_it(erasures, tenant):
    ada = Customer(tenant, "u1")
    ada.change(email="new@example.com")
    done = erasures.send(email=ada.email)
    assert collection("orders").find_one(ada.own_order)["email"] == ada.email
    assert done["emailLeftWith"] == receipts(tenant)[0]["emailLeftWith"] == ["u1"]
    assert done["warnings"][0].startswith("The email stays on records that belong to u1")
