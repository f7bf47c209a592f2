// Which runs changed one record.

import { fieldChanges } from "../shared/changes.js";
import { box, fill } from "../shared/dom.js";
import { moment, words } from "../shared/format.js";
import { field, fields, form } from "../shared/forms.js";
import { card, empty, link, page, status, twoLines } from "../shared/parts.js";
import { go, runHref } from "../shared/place.js";
import { feedOf, feedsThat } from "../shared/session.js";
import { pagedTable } from "../shared/table.js";

function source(item) {
  const name = item.undoOf ? "Undo" : (item.fileName ?? item.jobId);
  const where = [feedOf(item.jobType)?.title, item.catalogId, item.row && `row ${item.row}`];
  return twoLines(link(runHref(item.runRequestId), name), where.filter(Boolean).join(" · "));
}

const COLUMNS = [
  ["When", (item) => twoLines(moment(item.endTime), item.triggeredBy), "nowrap"],
  ["Run", source],
  ["Action", (item) => status(item.action)],
  ["Before and after", fieldChanges, "wide"],
];

export function traceScreen({ query }) {
  const entities = new Map(
    feedsThat("import")
      .flatMap((feed) => feed.entities ?? [])
      .map((one) => [one.name, one]),
  );
  const keyFields = (name, given) => {
    const { key, columns } = entities.get(name);
    const needed = (part) => columns.some((one) => one.name === part && one.required && !one.default);
    return key.map((part) => field(words(part), part, { value: given[part], required: needed(part) }));
  };
  const chosen = entities.has(query.entity) ? query.entity : "products";
  const key = box("contents", keyFields(chosen, query));
  const options = [...entities.keys()].map((name) => [name, words(name)]);
  const onchange = ({ target }) => fill(key, keyFields(target.value, {}));
  const none = empty("No run changed this record", "Identifiers are compared exactly: 0017 is not 17.");
  return page(
    { title: "Trace a record", note: "See which runs changed it, from which file and row, and how." },
    card(
      {},
      form(
        { submit: "Trace", work: (given) => go("trace", given) },
        fields(field("Kind of record", "entity", { options, value: chosen, onchange }), key),
      ),
    ),
    query.entity &&
      card(
        { title: "History", note: "Newest first." },
        pagedTable({ label: "History", path: "trace", query, columns: COLUMNS, none }),
      ),
  );
}
