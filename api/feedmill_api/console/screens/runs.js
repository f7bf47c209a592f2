// The tenant's runs, with those that wait for approval on top.

import { get } from "../shared/api.js";
import { box, fill, h } from "../shared/dom.js";
import { instant, moment, words } from "../shared/format.js";
import { field, fields, values } from "../shared/forms.js";
import { live } from "../shared/live.js";
import { card, empty, link, page } from "../shared/parts.js";
import { filled, href, keepQuery, runHref } from "../shared/place.js";
import { RUN_COLUMNS, runPace } from "../shared/runs.js";
import { may, session } from "../shared/session.js";
import { pagedTable, table } from "../shared/table.js";

const STATUSES = ["RUNNING", "AWAITING_APPROVAL", "COMPLETED", "FAILED", "STOPPED"];
const KINDS = [
  ["", "Runs and checks"],
  ["false", "Runs only"],
  ["true", "Checks only"],
];
const DECISIONS = ["APPROVED", "REJECTED", "EXPIRED", "SUPERSEDED"];
const WAITING = [
  RUN_COLUMNS[0],
  ["Why", (run) => run.holds.map((hold) => box("", hold.message)), "wide"],
  ["Expires", (run) => moment(run.holdExpiresAt), "nowrap"],
  ["Next step", (run) => link(runHref(run.runRequestId), "Review", "button"), "controls"],
];

export const importLink = () =>
  may("executeBatch", "uploadBatchFile") && link(href("import"), "Import a file", "button primary");

export function waitingRuns() {
  const title = "Waiting for approval";
  return live(
    () => get("runs", { status: "AWAITING_APPROVAL", pageSize: 100 }),
    ({ items }) =>
      items.length > 0 &&
      card({ title, note: "These runs go no further until someone decides." }, table(title, WAITING, items)),
    () => 15,
  );
}

function runTable(query) {
  const none = Object.keys(filled(query)).length
    ? empty("No run matches", "Try a longer period, or fewer filters.")
    : empty("No runs yet", "Every import and export will be listed here.");
  const period = { from: instant(query.from), to: instant(query.to, "23:59:59.999") };
  const list = { label: "Runs", path: "runs", columns: RUN_COLUMNS, none, pace: runPace, pageSize: 20 };
  return pagedTable({ ...list, inAddress: true, query: { ...query, ...period } });
}

export function runsScreen({ query }) {
  const found = box("live", runTable(query));
  const batches = new Map(session.feeds.map((feed) => [feed.batchId, feed.title]));
  if (query.batchId && !batches.has(query.batchId)) batches.set(query.batchId, query.batchId);
  const onchange = () => {
    keepQuery(values(filters));
    fill(found, runTable(values(filters)));
  };
  const anyOf = (names) => [["", "Any"], ...names.map((name) => [name, words(name)])];
  const filters = h(
    "div",
    { class: "filters", role: "search", onchange },
    fields(
      field("Status", "status", { options: anyOf(STATUSES), value: query.status }),
      field("Kind", "dryRun", { options: KINDS, value: query.dryRun }),
      field("Approval", "decision", { options: anyOf(DECISIONS), value: query.decision }),
      field("Batch", "batchId", { options: [["", "Any"], ...batches], value: query.batchId }),
      field("Job ID", "jobId", { value: query.jobId, placeholder: "Any" }),
      field("From", "from", { type: "date", value: query.from }),
      field("To", "to", { type: "date", value: query.to }),
    ),
  );
  return page(
    {
      title: "Runs",
      note: "Every import and export, and every check of one, newest first.",
      controls: [link(href("trace"), "Trace a record", "button"), importLink()],
    },
    waitingRuns(),
    card({}, filters, found),
  );
}
