"""Who sees what in the console, and what the browser is allowed to do."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from feedmill_airflow.roles import PERSONAS
from tests.api.site import CATALOG

READING = {"Download changes", "Download error file", "Previous", "Next", "Trace"}
FILE = "productId,name\nP1,One\n"


def ask(stack, path, token):
    return httpx.get(f"{stack.url}/{path}", headers={"Authorization": f"Bearer {token}"}).status_code


def test_an_analyst_sees_no_write_control_and_is_refused_without_one(console, visit, merchant, stack, tenant):
    done, held = (merchant.send(FILE, approval=when) for when in ("never", "always"))
    merchant.post(f"{CATALOG}/schedules", repeatInterval="cron(0 2 1 1 ? *)", state="PAUSED")
    runs = [f"runs/{run['runRequestId']}" for run in (done, held)]
    visit("overview", PERSONAS["analyst"])
    screens = ["Overview", "Catalog", "Channels", "Runs", "Suppliers", "Trace", "Jobs", "Schedules"]
    expect(console.page.locator("nav a")).to_have_text([*screens, "Sources", "Alerts", "API keys"])
    settings = ("channels", "suppliers", "jobs", "schedules", "sources", "alerts", "keys")
    for place in ("runs", *runs, *settings, "import", "export", "privacy"):
        console.open(f"{tenant}/{place}")
        console.loaded()
        assert set(console.page.locator("main button").all_inner_texts()) <= READING
        assert console.page.locator("main a[href*='/import'], main [type=file]").count() == 0

    analyst = stack.client(tenant, PERSONAS["analyst"])
    for path in (
        "execute",
        f"history/{done['runRequestId']}/undo",
        f"history/{held['runRequestId']}/approve",
    ):
        assert analyst.post(f"{CATALOG}/{path}").status_code == 403


def test_a_session_that_ends_comes_back_to_the_same_form(console, stack, manager, shop):
    console.open()
    console.sign_in(manager, "not the password")
    console.sees("The username or password is wrong")
    assert console.barriers() == []
    console.sign_in(manager)
    console.follow("Export")
    console.field("Tenant").select_option(f"{shop}-outlet")
    console.page.wait_for_url(re.compile("outlet/export"))
    console.enter({"Catalog": "summer"})
    console.loaded()

    assert ask(stack, "api/v2/auth/logout", console.token) == 307
    console.press("Export")
    console.sees("Your session has ended")
    console.sign_in(manager)
    expect(console.page.locator(".facts")).to_contain_text("summer")
    assert stack.client(f"{shop}-outlet").get("/runs").json()["total"] == 1


def test_a_session_from_either_form_is_ended_by_either_logout(console, stack, manager, shop):
    page, user = console.page, console.page.locator(".user strong")
    console.open(f"{shop}/export")
    console.sign_in("admin", stack.home.secret("admin_password"))
    expect(user).to_have_text("admin")
    operators = console.token

    # In another tab the operator logs out of Airflow, and a member logs in there.
    console.page = console.context.new_page()
    console.page.goto(f"{stack.url}/api/v2/auth/logout")
    assert ask(stack, "v1/me", operators) == 401
    console.sign_in_to_airflow(manager)
    console.page.close()
    console.page = page
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(user).to_have_text(manager)
    expect(console.field("Tenant").locator("option")).to_have_text([shop, f"{shop}-outlet"])

    members = console.token
    page.route("**/auth/logout", lambda route: route.abort(), times=1)
    console.press("Sign out")
    console.sees("You are still signed in")
    assert ask(stack, "v1/me", members) == 200
    console.press("Close")
    console.press("Sign out")
    console.sees("Import, export and follow your feeds")
    assert ask(stack, "v1/me", members) == 401
    # Airflow's form asks again, and does not let the last user back in.
    page.goto(f"{stack.url}/auth/login/")
    expect(page.locator("#password")).to_be_visible()
    console.faults.clear()


@pytest.fixture
def other_origin(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}/"
        site.shutdown()


def test_inside_airflow_the_cookie_writes_from_the_console_alone(console, stack, merchant, other_origin):
    page = console.page
    console.sign_in_to_airflow("admin", stack.home.secret("admin_password"))
    page.locator("a[href$='/plugin/feedmill']").click()
    inside = page.frame_locator("iframe")
    inside.get_by_label("Tenant").fill(merchant.tenant)
    inside.get_by_label("Tenant").press("Enter")
    inside.locator(f"nav a[href='#/{merchant.tenant}/export']").click()
    inside.get_by_role("button", name="Export", exact=True).click()
    inside.get_by_role("link", name="Open the DAG run").click()
    # In Airflow's own window, and not in a second Airflow within the frame.
    page.wait_for_url(re.compile(f"^{stack.url}/dags/pim_catalog_export/runs/.+__1$"))
    expect(page.locator("iframe")).to_have_count(0)

    # Another port is the same site, so the browser does send the cookie.
    page.goto(other_origin)
    execute = f"{stack.url}/v1/batches/inventory-export/jobs/inventory-export/execute"
    with page.expect_response(re.compile("/execute")) as refused:
        page.set_content(f"<form method=post action='{execute}?instanceId={merchant.tenant}'><button>")
        page.get_by_role("button").click()
    assert (refused.value.status, refused.value.json()["errorCode"]) == (403, "CSRF_REFUSED")
    assert merchant.api.get("/runs").json()["total"] == 1


def test_the_policy_stops_markup_and_inline_code(console, visit):
    visit("runs")
    console.loaded()
    with pytest.raises(Exception, match="TrustedHTML"):
        console.page.evaluate("document.body.innerHTML = '<b>'")
    policy = console.context.request.get(console.url).headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self'; style-src 'self';" in policy
    assert "unsafe" not in policy
