// Which runs changed some records, and the way back to before one of them.

import { post } from "../shared/api.js";
import { fieldChanges, recordKey } from "../shared/changes.js";
import { box, fill } from "../shared/dom.js";
import { moment, words } from "../shared/format.js";
import { asking, field, fields, form } from "../shared/forms.js";
import { card, empty, link, page, status, twoLines } from "../shared/parts.js";
import { go, href, openRun, place, refresh, runHref } from "../shared/place.js";
import { feedOf, feedsThat, may } from "../shared/session.js";
import { pagedTable } from "../shared/table.js";

function source(item) {
  const feed = feedOf(item.jobType);
  const name = item.undoOf ? "Undo" : (item.fileName ?? feed?.title ?? item.jobId);
  // A lone CSV file is its own sheet.
  const sheet = item.fileName?.startsWith(`${item.sheet}.`) ? null : item.sheet;
  const row = item.row && `row ${item.row}`;
  const where = item.fileName ? [feed?.title, item.catalogId, sheet, row] : [item.catalogId];
  return twoLines(link(runHref(item.runRequestId), name), where.filter(Boolean).join(" · "));
}

function people({ uploadedBy, triggeredBy, approvedBy, sender }) {
  const more = [sender && `from ${sender}`, approvedBy && `approved by ${approvedBy}`];
  return twoLines(uploadedBy ?? triggeredBy, more.filter(Boolean).join(" · "));
}

const COLUMNS = [
  ["When", (item) => moment(item.writtenAt), "nowrap"],
  ["Record", (item) => recordKey(item.key)],
  ["Run", source],
  ["By", people],
  ["Action", (item) => status(item.action)],
  ["Before and after", fieldChanges, "third"],
];

const STORES = [
  ["catalog", "Catalog"],
  ["inventory", "Inventory"],
];

export function rollback() {
  const content = () =>
    fields(
      field("What", "store", { options: STORES }),
      field("Back to", "to", { type: "datetime-local", required: true, hint: "In your own time zone." }),
      field("Catalog", "catalogId", { placeholder: "master", value: place().query.catalogId }),
    );
  const work = async ({ store, to, catalogId }) => {
    const body = { store, to: new Date(to).toISOString(), catalogId: catalogId || null, dryRun: true };
    openRun(await post("rollbacks", body));
  };
  return asking("Roll back", { title: "Take back all that runs wrote since a time", submit: "Preview", content, work });
}

// Going to the address that is already shown would draw nothing.
const show = (given) => (href("trace", given) === location.hash ? refresh() : go("trace", given));

export function traceScreen({ query }) {
  const entities = new Map(
    feedsThat("import")
      .flatMap((feed) => feed.entities ?? [])
      .map((one) => [one.name, one]),
  );
  const keyFields = (name, given) =>
    entities.get(name).key.map((part) => field(words(part), part, { value: given[part] }));
  const chosen = entities.has(query.entity) ? query.entity : "products";
  const key = box("contents", keyFields(chosen, query));
  const options = [...entities.keys()].map((name) => [name, words(name)]);
  const onchange = ({ target }) => fill(key, keyFields(target.value, {}));
  const none = empty("No run changed this record", "Identifiers are compared exactly: 0017 is not 17.");
  return page(
    { title: "Trace a record", note: "Fill in any part of its key to see which runs changed it, from which file and row, and how.", controls: may("executeBatch") && rollback() },
    card(
      {},
      form(
        { submit: "Trace", work: show },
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
