// Finds out who is here, and shows the screen that the address names.

import { alertsScreen } from "./screens/alerts.js";
import { catalogScreen } from "./screens/catalog.js";
import { channelsScreen } from "./screens/channels.js";
import { exportScreen } from "./screens/export.js";
import { importScreen } from "./screens/import.js";
import { jobsScreen } from "./screens/jobs.js";
import { keysScreen } from "./screens/keys.js";
import { followSession, signIn } from "./screens/login.js";
import { mappingScreen } from "./screens/mapping.js";
import { overviewScreen } from "./screens/overview.js";
import { privacyScreen } from "./screens/privacy.js";
import { productScreen } from "./screens/product.js";
import { runScreen } from "./screens/run.js";
import { runsScreen } from "./screens/runs.js";
import { schedulesScreen } from "./screens/schedules.js";
import { sidebar } from "./screens/sidebar.js";
import { sourcesScreen } from "./screens/sources.js";
import { suppliersScreen } from "./screens/suppliers.js";
import { traceScreen } from "./screens/trace.js";
import { every, get } from "./shared/api.js";
import { h } from "./shared/dom.js";
import { live } from "./shared/live.js";
import { empty, page } from "./shared/parts.js";
import { href, place } from "./shared/place.js";
import { may, session } from "./shared/session.js";

const HISTORY = () => may("viewBatchHistory");
const SCREENS = [
  { name: "overview", title: "Overview", draw: overviewScreen, open: HISTORY },
  {
    name: "catalog",
    title: "Catalog",
    draw: (at) => (at.id ? productScreen(at) : catalogScreen(at)),
    open: () => may("viewRecords"),
  },
  {
    name: "import",
    title: "Import",
    draw: (at) => (at.id ? mappingScreen(at) : importScreen(at)),
    open: () => may("executeBatch", "uploadBatchFile"),
  },
  { name: "export", title: "Export", draw: exportScreen, open: () => may("executeBatch") },
  { name: "channels", title: "Channels", draw: channelsScreen, open: () => may("viewBatch") },
  { name: "runs", title: "Runs", draw: (at) => (at.id ? runScreen(at) : runsScreen(at)), open: HISTORY },
  { name: "suppliers", title: "Suppliers", draw: suppliersScreen, open: HISTORY },
  { name: "trace", title: "Trace", draw: traceScreen, open: HISTORY },
  { name: "jobs", title: "Jobs", draw: jobsScreen, open: () => may("viewBatch") },
  { name: "schedules", title: "Schedules", draw: schedulesScreen, open: () => may("viewBatch") },
  { name: "sources", title: "Sources", draw: sourcesScreen, open: () => may("viewBatch") },
  { name: "alerts", title: "Alerts", draw: alertsScreen, open: () => may("viewBatch") },
  { name: "keys", title: "API keys", draw: keysScreen, open: () => may("viewBatch") },
  {
    name: "privacy",
    title: "GDPR",
    draw: privacyScreen,
    open: () => may("gdprExport") || may("gdprDelete"),
  },
];

let view;

const remove = (selector) => document.querySelectorAll(selector).forEach((each) => each.remove());

async function content(screen, at) {
  if (!session.tenant) {
    const advice = session.me.tenants ? "Ask an administrator to add you to one." : "Name one in the menu.";
    return page({ title: "Welcome" }, empty("No tenant yet", advice));
  }
  if (!screen) {
    const advice = "The address is wrong, or your role does not include this page.";
    return page({ title: "Not available" }, empty("Nothing to show here", advice));
  }
  session.feeds ??= (await every("feeds")).toSorted((one, other) => one.title.localeCompare(other.title));
  return screen.draw(at);
}

function show() {
  const at = place();
  const open = SCREENS.filter((screen) => screen.open());
  const screen = at.screen ? open.find(({ name }) => name === at.screen) : open[0];
  const last = session.tenants.find((tenant) => tenant === localStorage.getItem("feedmill.tenant"));
  session.tenant = at.tenant || last || session.tenants[0];
  if (session.tenant && screen && !at.screen) history.replaceState(null, "", href(screen.name));
  localStorage.setItem("feedmill.tenant", session.tenant ?? "");
  document.title = `${screen?.title ?? "Console"} · Feedmill`;

  view = live(() => content(screen, at));
  const main = h("main", { tabindex: -1 }, view);
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to content");
  remove("body > :not(.login)");
  document.body.prepend(skip, sidebar(open, screen), main);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function refresh() {
  remove("dialog:not(.login)");
  view.reload();
}

async function identify() {
  session.me = await get("me");
  session.tenants = await every("tenants");
}

session.signIn = signIn;
document.documentElement.dataset.theme = localStorage.getItem("feedmill.theme") ?? "";
document.body.append(
  live(identify, () => {
    addEventListener("hashchange", show);
    addEventListener("refresh", refresh);
    addEventListener("focus", followSession);
    show();
  }),
);
