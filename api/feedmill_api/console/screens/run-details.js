// A run's errors, counts by entity, changes and attempts.

import { get, runPath, saveReply } from "../shared/api.js";
import { fieldChanges, recordKey } from "../shared/changes.js";
import { box, fill, h } from "../shared/dom.js";
import { count, moment, NONE, number, words } from "../shared/format.js";
import { button, select, values } from "../shared/forms.js";
import { live } from "../shared/live.js";
import { actions, card, code, empty, muted, status, twoLines } from "../shared/parts.js";
import { awaitsApply, effects, isEdit, plannedBy } from "../shared/runs.js";
import { pagedTable, table } from "../shared/table.js";
import { download, importCorrected } from "./run-actions.js";
import { correctButton, mayCorrect } from "./run-corrections.js";

const column = (item) => (item.column ? code(item.column) : NONE);
const CAUSES = [
  ["Errors", (cause) => number(cause.count), "number"],
  ["Column", column, "nowrap fifth"],
  ["For example", (cause) => cause.example, "rest"],
];
const errorColumns = (oneSheet) => [
  ["Row", (error) => error.row ?? NONE, "number"],
  ["Column", (error) => twoLines(column(error), !oneSheet && error.sheet), "nowrap"],
  ["Cell", (error) => (error.value ? code(error.value) : NONE)],
  ["What is wrong", (error) => error.message, "wide"],
  ["Record", (error) => twoLines(error.key ? code(error.key) : NONE, error.entity && words(error.entity))],
];
const changeColumns = (run) => [
  !isEdit(run) && ["Row", (change) => change.row ?? NONE, "number"],
  ["Record", (change) => twoLines(recordKey(change.key), words(change.entity))],
  ["Action", (change) => status(change.action)],
  ["Before and after", fieldChanges, "wide"],
];

/** The error file alone would leave out good rows that are not in yet. */
function whatToSend(run) {
  if (run.status !== "COMPLETED") return "The good rows are not in it, so correct your own file.";
  if (awaitsApply(run)) return "Apply the good rows first, and then correct the others.";
  return mayCorrect(run) ? "Correct them here or there." : "Correct them there, and import it.";
}

export function errorsCard(run, feed) {
  const { errorCauses: causes = [], failedRecords, errorFileUrl } = run.result;
  if (!causes.length && !failedRecords) return null;
  const advice = errorFileUrl && `The error file holds the bad rows with their reasons. ${whatToSend(run)}`;
  const columns = errorColumns(/\.[ct]sv$/i.test(run.source?.path ?? run.jobConfig.fileUrl));
  // With one error to a cause, the two tables would say the same.
  const grouped = causes.some((cause) => cause.count > 1);
  const path = `${runPath(run)}/errors`;
  const rows = (query) => pagedTable({ label: "Errors by row", path, query, columns });
  const found = box("live", rows({}));
  const onchange = ({ target }) => fill(found, rows({ cause: target.value }));
  const choice = (cause, at) => [String(at), `${cause.column}: ${cause.example}`.slice(0, 60)];
  const filter = select({ "aria-label": "Cause", onchange }, [["", "All causes"], ...causes.map(choice)]);
  const errors = box(
    "live",
    grouped && [
      table("Errors by cause", CAUSES, causes),
      box("heading", h("h3", null, "Row by row"), causes.length > 1 && actions(filter)),
    ],
    found,
  );
  const controls = errorFileUrl && [
    download("Download error file", run, "errorFileUrl"),
    feed.direction === "import" && importCorrected(run),
    feed.direction === "import" && mayCorrect(run) && correctButton(run, errors),
  ];
  return card({ title: "Errors", note: advice, controls }, errors);
}

export function entitiesCard({ result }) {
  const single = (name) =>
    Object.entries(result[name] ?? {}).map(([key, value]) => [key, { [name]: value }]);
  const entities = [...Object.entries(result.entities ?? {}), ...single("exported"), ...single("erased")];
  const shown = entities.filter(([, counts]) => Object.values(counts).some(Boolean));
  if (!shown.length) return null;
  const figure = (name) => [
    words(name),
    ([, counts]) => (counts[name] ? number(counts[name]) : muted("0")),
    "number",
  ];
  const columns = [["Entity", ([name]) => words(name)], ...Object.keys(shown[0][1]).map(figure)];
  const title = "Records by entity";
  return card(
    { title, note: result.dryRun && "As the plan has them." },
    table(title, columns, shown),
  );
}

export function changesCard(run, feed) {
  const { result } = run;
  const erases = feed.direction === "delete" && result.totalRecords;
  if (!effects(plannedBy(run)) && !erases && !result.protected) return null;
  const path = `${runPath(run)}/changes`;
  const none = empty("No such changes", "Choose another entity or action.");
  const changes = (query) => pagedTable({ label: "Changes", path, query, columns: changeColumns(run), none });
  const found = box("live", changes({}));
  const filter = (name, any, choices) => {
    const onchange = () => fill(found, changes(values(filters)));
    const options = [["", any], ...choices.map((choice) => [choice, words(choice)])];
    return select({ name, "aria-label": words(name), onchange }, options);
  };
  const filters = box(
    "contents",
    filter("entity", "All entities", Object.keys(result.entities ?? {})),
    filter("action", "All actions", ["create", "update", "delete", ...(result.protected ? ["protected"] : [])]),
    button("Download changes", () => saveReply(path, { ...values(filters), format: "csv" }, "changes.csv")),
  );
  const note =
    ["FAILED", "STOPPED"].includes(run.status) && "As planned. The counts above say what was written.";
  return card({ title: "Changes", note, controls: result.planned && filters }, found);
}

export function attemptsCard(run) {
  const step = ({ type, timestamp, data }) => {
    const who = data.approvedBy ?? data.rejectedBy ?? data.stoppedBy ?? data.requestedBy;
    const notes = [
      moment(timestamp),
      data.attemptNumber > 1 && `attempt ${data.attemptNumber}`,
      who,
      data.errorMessage,
    ];
    return h("li", null, twoLines(words(type.split(".").at(-1)), notes.filter(Boolean).join(" · ")));
  };
  return card(
    { title: "Timeline", note: count(run.attemptNumber, "attempt") },
    live(
      () => get("events", { runRequestId: run.runRequestId, pageSize: 200 }),
      ({ items }) => h("ol", { class: "timeline" }, items.toReversed().map(step)),
    ),
  );
}
