"""The console in Debian's Chromium, as a user drives it."""

import re
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from feedmill.local.programs import debian

PASSWORD = "a password for tests"
QUIET = ("disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update")
# A run takes a second or two, and far longer on a busy machine.
PATIENCE = 60_000
expect.set_options(timeout=PATIENCE)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # With no windows of its own to draw, it needs half the processor time of the whole browser.
        path = debian("chromium-headless-shell", "chromium-headless-shell")
        yield playwright.chromium.launch(executable_path=path, args=[f"--{flag}" for flag in QUIET])


class Console:
    def __init__(self, browser, url, timezone="UTC", **options):
        self.url = f"{url}/v1/console"
        self.context = browser.new_context(locale="en-US", timezone_id=timezone, **options)
        self.context.set_default_timeout(PATIENCE)
        self.page = self.context.new_page()
        # Uncaught errors, and whatever the content security policy had to block.
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", lambda line: "Security Policy" in line.text and self.faults.append(line.text))

    def open(self, place=""):
        self.page.goto(f"{self.url}#/{place}")

    def use_token(self, token):
        """Act with a tenant's token, which Airflow would not take as its cookie."""

        def signed(route):
            route.continue_(headers=route.request.headers | {"authorization": f"Bearer {token}"})

        calls = re.compile(f"^{re.escape(self.url.removesuffix('console'))}(?!console|files/)")
        self.page.goto(f"{self.url}/logo.svg")
        self.page.unroute(calls)
        self.page.route(calls, signed)

    def sign_in_to_airflow(self, name, password=PASSWORD):
        self.page.goto(self.url.replace("/v1/console", "/auth/login/"))
        self.page.locator("#username").fill(name)
        self.page.locator("#password").fill(password)
        self.page.locator("#password").press("Enter")
        self.page.wait_for_url(lambda url: "/auth/" not in url, wait_until="commit")
        # Airflow's own login page throws an error.
        self.faults.clear()

    @property
    def token(self):
        return next(cookie["value"] for cookie in self.context.cookies() if cookie["name"] == "_token")

    def sign_in(self, name, password=PASSWORD):
        self.enter({"Username": name, "Password": password})
        self.press("Sign in")

    @property
    def front(self):
        """The topmost dialog, or else the page."""
        return self.page.locator("body, dialog[open]").last

    def button(self, name):
        return self.front.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def field(self, label):
        return self.front.get_by_label(label, exact=True)

    def enter(self, values):
        for label, value in values.items():
            self.field(label).fill(value)

    def choose_file(self, name, content):
        self.field("File to import").set_input_files(
            {"name": name, "mimeType": "text/csv", "buffer": content}
        )

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name)
        return started.value.path().read_bytes()

    def sees(self, text):
        expect(self.front.get_by_text(text).first).to_be_visible()

    def rows(self, table):
        return self.page.get_by_role("group", name=table, exact=True).locator("tbody tr")

    def loaded(self):
        expect(self.front.locator("h1, h2").first).to_be_visible()
        expect(self.front.locator(".loading")).to_have_count(0)

    def barriers(self):
        """What axe-core finds serious or critical."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        found = self.page.evaluate("axe.run({resultTypes: ['violations']}).then(found => found.violations)")
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        return [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious]
