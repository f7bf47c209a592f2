"""Plans that wait for a person: sending, approving and rejecting them, and erasures above all."""

from playwright.sync_api import expect

from feedmill.stores.mongo.connection import database
from feedmill_airflow.roles import PERSONAS
from tests.api.site import CATALOG
from tests.customers import Customer

FILE = b"productId,name\nP1,One\n"


def test_a_manager_rejects_a_check_and_sends_a_file_that_a_second_person_approves(console, visit, merchant):
    def check():
        console.follow("Import")
        console.choose_file("mugs.csv", FILE)
        console.press("Check file")

    def reject(comment):
        console.press("Reject")
        console.enter({"Comment (optional)": comment})
        console.press("Reject")
        console.sees(f"“{comment}”")
        console.sees("Rejected by test")

    visit("runs", PERSONAS["commerce-manager"])
    check()
    reject("Last year's list")
    assert set(console.page.locator("main button").all_inner_texts()) == {"Download changes"}

    check()
    console.press("Send for approval")
    console.sees("Held for approval")
    reject("Not before Monday")
    console.sees("Why it needed approval")
    console.follow("Runs")
    console.field("Approval").select_option("REJECTED")
    # Rejecting the run has closed its check too.
    expect(console.rows("Runs").locator(".badge")).to_have_text(["Rejected"] * 3)

    merchant.api.patch(CATALOG, json={"jobParams": {"approval": "second"}}).raise_for_status()
    check()
    console.sees("Someone other than its sender has to approve it")
    expect(console.button("Apply")).to_have_count(0)
    console.press("Send for approval")
    console.sees("Held for approval")
    expect(console.button("Reject")).to_be_visible()
    expect(console.button("Approve")).to_have_count(0)


def test_a_held_erasure_warns_and_leads_to_its_receipt(console, visit, merchant, stack_stores, tenant):
    ada, bob = Customer(tenant, "ada"), Customer(tenant, "bob")
    merchant.send(batch="gdpr-delete", userId=bob.id)
    export = merchant.send(batch="gdpr-export", userId=ada.id)
    # Another account has her email, so her guest order cannot be told to be hers.
    database("user").users.insert_one({"instanceId": tenant, "userId": "twin", "email": ada.email})
    held = merchant.send(batch="gdpr-delete", userId=ada.id, approval="always")
    visit(f"runs/{held['runRequestId']}", PERSONAS["compliance"])
    console.press("Approve and erase")
    console.sees("Erase 1 person for good?")
    expect(console.front.get_by_role("alert")).to_contain_text("This cannot be undone")
    expect(console.button("Approve and erase")).to_have_class("danger")
    console.press("Approve and erase")
    console.sees("1 guest record had to stay")

    console.follow("Receipts")
    expect(console.rows("Receipts")).to_have_count(1)
    expect(console.rows("Receipts")).to_contain_text("Erased in part")
    console.enter({"User, run or receipt ID": bob.id})
    console.field("User, run or receipt ID").press("Enter")
    expect(console.rows("Receipts").get_by_role("link")).to_have_text(bob.id)

    console.open(f"{tenant}/runs/{export['runRequestId']}")
    console.sees("The files have been removed")
    expect(console.button("Download")).to_have_count(0)


def test_fields_that_stop_an_erasure_are_classified_on_its_screen(console, visit, stack_stores, tenant):
    ada = Customer(tenant)
    order = ada.order(userId=ada.id, channel="web", giftMessage="For Bob")
    visit("privacy", PERSONAS["compliance"])
    console.press("Erase a person")
    console.enter({"User ID or email": ada.id})
    console.press("Show who would be erased")
    console.press("Classify the fields")
    console.field("orders.channel").select_option("keep")
    console.field("Reason for keeping it").first.fill("Statistics")
    console.field("orders.giftMessage").select_option("export")
    assert console.barriers() == []
    console.press("Show who would be erased")
    console.press("Erase")
    console.press("Erase")
    console.sees("Erased 1 person")
    assert database("oms").orders.find_one(order).keys() & {"channel", "giftMessage"} == {"channel"}
