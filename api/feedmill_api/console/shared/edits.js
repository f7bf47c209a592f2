// Edits of stored records. Each starts as a check, whose screen shows the changes and holds.

import { post } from "./api.js";
import { filled, openRun, place } from "./place.js";
import { may } from "./session.js";

export const mayEdit = () => may("executeBatch", "viewBatchHistory");

/** A formula that gives exactly this text, whatever is in it. An empty one clears a field. */
export const literal = (text) => `"${String(text ?? "").replaceAll('"', '""')}"`;

export const allOf = (conditions) => `AND(${["TRUE", ...conditions.filter(Boolean)].join(", ")})`;

/** `edit` is a body for POST /edits. It is about the catalog that the address names. */
export const preview = (edit) =>
  post("edits", filled({ ...edit, catalogId: place().query.catalogId, dryRun: true })).then(openRun);
