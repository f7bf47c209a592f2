// A record's fields before and after.

import { box, h } from "./dom.js";
import { NONE } from "./format.js";
import { code, folded, muted } from "./parts.js";

const AT_FIRST = 3;
const UTC_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/;

/** Times are stored in UTC, in which a sale may seem to start on the day before. Other values stay as they are. */
function inOwnZone(value) {
  if (!UTC_TIME.test(value) || Number.isNaN(Date.parse(value))) return value;
  return new Date(value).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
}

const side = (tag, value) => (value == null ? muted("empty") : h(tag, null, inOwnZone(value)));

function line({ name, before, after, pinned, sender }, action) {
  const why = pinned ? "pinned" : `from ${sender ?? "another sender"}`;
  const sides = {
    create: side("ins", after),
    delete: side("del", before),
    protected: [side("span", before), muted(` stays (${why}), not `), side("span", after)],
  };
  return box(
    "change",
    muted(name),
    box("", sides[action] ?? [side("del", before), " → ", side("ins", after)]),
  );
}

export function fieldChanges({ fields, action }) {
  if (action === "protected" && !fields.length) return muted("Not deleted");
  const lines = fields.map((field) => line(field, action));
  const rest = lines.length > AT_FIRST + 1 ? lines.splice(AT_FIRST) : [];
  return lines.length ? [lines, rest.length > 0 && folded(`${rest.length} more fields`, rest)] : NONE;
}

function keyPart([name, value]) {
  if (!value) return null;
  if (name === "minQuantity") return Number(value) !== 1 && `from ${value} units`;
  return name === "startDate" ? `from ${inOwnZone(value)}` : value;
}

export const recordKey = (key) => code(Object.entries(key).map(keyPart).filter(Boolean).join(" · "));
