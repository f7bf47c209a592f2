"""Senders beside edits, the journal and other jobs, through /v1 and the whole run lifecycle."""

from feedmill.cli.run_progress import print_changes
from tests.api.site import ok
from tests.api.test_edits import counts, edit
from tests.api.test_holds import days

__all__ = ["days"]


def test_an_edit_pins_until_it_is_released_and_ownership_is_no_change(days, api, capsys):
    file = "productId,name\nP1,Mug"
    days.send(file)
    assert counts(days.send(file, sender="acme")) == {"unchanged": 1}
    assert [each["action"] for each in ok(api.get("/changes"))["items"]] == ["create"]

    assert counts(edit(days, "products", "TRUE", {"name": '"Cup"', "addTags": '"new"'})) == {"updated": 1}
    blocked = days.send(file, sender="acme", priority=9)
    assert blocked["result"]["protected"] == 1
    route = "/batches/{batchId}/jobs/{jobId}/history/{runRequestId}/changes".format(**blocked)
    print_changes(ok(api.get(route, params={"action": "protected"})))
    assert "name: stays Cup (pinned), not Mug" in capsys.readouterr().out

    assert counts(edit(days, "products", "TRUE", {}, release=["name"])) == {"unchanged": 1}
    assert counts(days.send(file, sender="acme")) == {"updated": 1}
    [product] = ok(api.get("/records/products"))["items"]
    assert (product["name"], product["tags"], "_ownership" in product) == ("Mug", "new", False)


def test_a_job_that_gains_a_sender_is_told_to_release_what_it_pinned(days):
    def check():
        return days.send("productId,name\nP1,Jug", sender="acme", dryRun=True)["result"]

    for name in ("Mug", "Cup"):
        days.send(f"productId,name\nP1,{name}")
    [warning] = check()["warnings"]
    assert "pinned until released" in warning
    edit(days, "products", "TRUE", {}, release=["name"])
    assert (check()["updated"], check()["warnings"]) == (1, [])


def test_a_file_is_stale_after_a_newer_one_of_its_sender_in_any_job(days):
    days.send("categoryCode,name\nC1,New", "pim-category-import", sender="acme")
    old = {"asOf": "2020-01-01T00:00:00Z", "entity": "categories"}
    assert days.send("categoryCode,position\nC1,1", sender="beta", **old)["status"] == "COMPLETED"
    held = days.send("categoryCode,name\nC1,Old", sender="acme", **old)
    assert [hold["reason"] for hold in held["holds"]] == ["stale"]
