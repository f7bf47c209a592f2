// The pieces that screens are made of. A tone is good, warn, bad, info or none.

import { box, h } from "./dom.js";
import { number, words } from "./format.js";
import { runHref } from "./place.js";

const STATUSES = {
  INITIATED: ["info", "Queued"],
  PENDING: ["info", "Queued"],
  RUNNING: ["info"],
  AWAITING_APPROVAL: ["warn"],
  COMPLETED: ["good"],
  FAILED: ["bad"],
  ACTIVE: ["good"],
  PAUSED: ["warn"],
  SUSPENDED: ["warn"],
  ERASED: ["good"],
  HELD: ["warn", "Legal hold"],
  create: ["good"],
  update: ["info"],
  protected: ["warn"],
  delete: ["bad"],
};

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

export function status(name) {
  const [tone, text = words(name)] = STATUSES[name] ?? [];
  return badge(text, tone);
}

export const muted = (...text) => h("span", { class: "muted" }, text);
export const code = (text) => h("code", null, text);
export const link = (href, text, style) => h("a", { href, class: style }, text);
export const bullets = (items) =>
  h(
    "ul",
    null,
    items.map((item) => h("li", null, item)),
  );
export const actions = (...controls) => box("actions", controls);
export const twoLines = (first, second) => [box("first-line", first), second && box("muted small", second)];
export const folded = (title, content, open = false) =>
  h("details", { open }, h("summary", null, title), content);

const heading = (tag, { title, note, controls }) =>
  box(
    "heading",
    box("titles", h(tag, null, title), note && box("muted", note)),
    controls && actions(controls),
  );

export const page = (head, ...content) => box("stack", heading("h1", head), content);

export const card = (head, ...content) =>
  h("section", { class: "card" }, head.title && heading("h2", head), content);

export const empty = (title, advice, control) =>
  box("empty", h("strong", null, title), advice && h("p", { class: "muted" }, advice), control);

export const notice = (tone, title, ...content) =>
  h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" },
    title && h("strong", null, title),
    content.map((part) => (typeof part === "string" ? h("p", null, part) : part)),
  );

export function failure(error, ...more) {
  const other = error.details?.runRequestId;
  return notice("bad", null, error.message, other && link(runHref(other), "Open that run"), ...more);
}

const terms = (style, entries) =>
  h(
    "dl",
    { class: style },
    entries
      .filter((entry) => entry?.[1])
      .map(([name, value, tone]) => box(tone, h("dt", null, name), h("dd", null, value))),
  );

/** Both take entries of a name, a value and perhaps a tone, and leave out those with no value. */
export const figures = (entries) => terms("figures", entries);
export const facts = (entries) => terms("facts", entries);

/** The entry for a count, which is left out if it is zero. */
export const unless0 = (name, value, tone) => value > 0 && [name, number(value), tone];

export const progress = (label, share) => h("progress", { "aria-label": label, value: share });

export const steps = (current) =>
  h(
    "ol",
    { class: "steps" },
    ["Choose a file", "Review the changes", "Apply"].map((name, at) =>
      h("li", { class: at < current && "done", "aria-current": at === current && "step" }, name),
    ),
  );

/** Links to the variants of a screen, each a text, an address and whether it is the current one. */
export const tabs = (entries) =>
  box(
    "tabs",
    entries.map(([text, href, current]) => h("a", { href, "aria-current": current && "true" }, text)),
  );
