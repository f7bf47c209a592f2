// One run: how it stands, and what it did or would do.

import { get, V1 } from "../shared/api.js";
import { box, h } from "../shared/dom.js";
import { count, duration, moment, number, people, words } from "../shared/format.js";
import { live } from "../shared/live.js";
import { choiceText } from "../shared/parameters.js";
import { bullets, card, facts, figures, folded, link, notice, page, progress, steps, unless0 } from "../shared/parts.js";
import { href, runHref } from "../shared/place.js";
import {
  awaitsApply,
  effects,
  chainCause,
  feedTitle,
  holdsOf,
  isActive,
  isDismissed,
  needsSecondPerson,
  plannedBy,
  released,
  runStatus,
  runTitle,
  scheduledFor,
  toErase,
  tooManyBadRows,
} from "../shared/runs.js";
import { feedOf, may, session } from "../shared/session.js";
import { channelFigures, channelOutcome, leftOutCard } from "./channel-run.js";
import { conflictsStay, mayApprove, runActions } from "./run-actions.js";
import { attemptsCard, changesCard, entitiesCard, errorsCard } from "./run-details.js";

const BLANK_CELLS =
  "An emptied cell keeps the stored value. To remove such values, go back and, under More settings, " +
  "set Blank cells to “Clear the stored value”.";

function underWay(run) {
  if (run.waitingFor) {
    const { message, runRequestId } = run.waitingFor;
    return notice(
      "info",
      "Waiting its turn",
      message,
      runRequestId && link(runHref(runRequestId), "Open that run"),
    );
  }
  let text = run.dryRun ? "Checking. Nothing is being written." : "Working out what to do…";
  if (run.status !== "RUNNING") text = "Waiting for a worker…";
  else if (run.totalChunks && !run.dryRun) text = `${number(run.progress)}% done`;
  if (new Date(run.nextRetryAt) > new Date()) {
    text = `Attempt ${run.attemptNumber} starts at ${moment(run.nextRetryAt)}`;
  }
  const share = run.progress ? run.progress / 100 : null;
  return notice("info", text, progress("Progress", share), "You can leave this page. The run carries on.");
}

const reasons = (run) =>
  holdsOf(run).flatMap((hold) => [`${hold.message}.`, hold.examples?.length > 0 && bullets(hold.examples)]);

/** A run that was stopped halfway may be held when it is retried. */
function written(run) {
  if (run.result?.channel) return "The published file has not been replaced.";
  return !run.dryRun && effects(run.result) ? "Part of it was written earlier." : "Nothing has been written.";
}

function held(run) {
  const waits = run.status === "AWAITING_APPROVAL";
  if (!holdsOf(run).length || !(waits || awaitsApply(run))) return null;
  const second = needsSecondPerson(run) && !mayApprove(run);
  return notice(
    "warn",
    waits ? `Held for approval. ${written(run)}` : "This change needs approval",
    ...reasons(run),
    waits && `It expires at ${moment(run.holdExpiresAt)}.`,
    second
      ? "Someone other than its sender has to approve it."
      : !may("approveBatch") && "Someone who may approve runs has to release it.",
  );
}

function dismissal(run) {
  const { decision, by, at, comment } = run.approval;
  return notice(
    "",
    `${words(decision)}${by ? ` by ${by}` : ""} on ${moment(at)}. ${written(run)}`,
    comment && `“${comment}”`,
    decision === "EXPIRED" && "Nobody decided in time.",
    decision === "SUPERSEDED" && "A later run of its schedule took its place.",
    holdsOf(run).length > 0 && h("strong", null, "Why it needed approval"),
    ...reasons(run),
  );
}

function erasure(run) {
  const { successRecords, guestRecordsLeft: left } = run.result;
  if (run.dryRun) {
    return notice(
      "info",
      "Checked. Nobody has been erased yet.",
      `This would erase ${people(toErase(run))}.`,
    );
  }
  return notice(
    left ? "warn" : "good",
    `Done. Erased ${people(successRecords)}.`,
    left > 0 && `${count(left, "guest record")} had to stay, since another user has the same email.`,
  );
}

function unclassified({ result }) {
  const text = "Nobody has said yet whether these fields are personal or must be kept:";
  return notice("bad", "Nobody was erased", text, bullets(result.fieldsToClassify));
}

const later = (title, id) => notice("", title, link(runHref(id), "See how that went"));

function outcome(run, feed) {
  const { result, errorMessage } = run;
  if (isActive(run)) return underWay(run);
  if (run.appliedIn) return later("This plan was applied in a later run", run.appliedIn);
  if (run.undoneIn) return later("This run has been undone", run.undoneIn);
  if (isDismissed(run)) return dismissal(run);
  if (run.filesRemoved) {
    return notice("", "The files have been removed", "The export expired, or its person was erased.");
  }
  if (result?.fieldsToClassify) return unclassified(run);
  if (run.status === "FAILED") {
    const title = run.dryRun ? "The check failed" : "The run failed";
    return notice("bad", title, errorMessage, !tooManyBadRows(run) && result?.message);
  }
  if (run.status === "STOPPED") return notice("", errorMessage ?? "Stopped", result?.message);
  if (run.status !== "COMPLETED") return null;
  if (result?.noNewFile) return notice("warn", "No new file, so nothing was imported", ...result.warnings);
  if (feed?.direction === "delete") return erasure(run);
  if (feed?.channels) return channelOutcome(run);
  if (feed?.direction === "export" && !result?.totalRecords)
    return notice("warn", "Done, but the export has no rows");
  if (!plannedBy(run)) return notice("good", run.dryRun ? "Checked. Nothing has been changed." : "Done");
  const bad = result.failedRecords > 0 && `${count(result.failedRecords, "row")} had errors; see below.`;
  if (run.dryRun) {
    const would = effects(plannedBy(run)) || (released(run) && `release any pin on ${released(run)}`);
    const text = would ? `Applying this will ${would}.` : "Applying this would change nothing.";
    const title = `Checked. Nothing has been ${run.undoOf ? "undone" : "written"} yet.`;
    const rest = run.undoOf ? result.conflicts > 0 && conflictsStay(run) : bad;
    const keepsBlanks = !would && !run.undoOf && run.jobConfig.blankCells !== "clear";
    const blanks = keepsBlanks && "blankCells" in (feed?.parameters.properties ?? {}) && BLANK_CELLS;
    return notice("info", title, [text, rest].filter(Boolean).join(" "), blanks);
  }
  const unpinned = released(run) && `released any pin on ${released(run)}`;
  const did = effects(result, ["created", "updated", "deleted"]) || unpinned || "changed nothing";
  return notice(bad ? "warn" : "good", `Done. The ${run.undoOf ? "undo" : feed.direction} ${did}.`, bad);
}

function counts(run, feed) {
  if (feed?.channels) return channelFigures(run);
  const { result } = run;
  const planned =
    plannedBy(run) && ((run.dryRun && run.status === "COMPLETED") || run.status === "AWAITING_APPROVAL");
  const records = planned ? plannedBy(run) : result;
  const change = (verb) =>
    plannedBy(run) && [words(planned ? `to ${verb}` : `${verb}d`), number(records[`${verb}d`])];
  return figures([
    [feed?.direction === "delete" ? "People" : "Rows", number(result.totalRecords)],
    unless0("Bad rows", result.failedRecords, "bad"),
    unless0("Skipped rows", !planned && result.skippedRecords, "warn"),
    unless0("Filtered rows", result.filteredRecords),
    ...["create", "update", "delete"].map(change),
    unless0("Unchanged", result.unchanged),
    unless0("Protected", result.protected, "warn"),
    unless0("Conflicts", result.conflicts, "warn"),
    unless0("Legal holds", result.legalHolds, "warn"),
  ]);
}

function warnings(found = []) {
  if (!found.length) return null;
  return card({}, folded(count(found.length, "warning"), bullets(found), found.length <= 3));
}

/** Airflow's frame lets no link out of it, so there its own router is told where to go. */
function airflowLink(url, text) {
  const onclick = (event) => {
    if (top === window || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    top.history.pushState(null, "", url);
    top.dispatchEvent(new PopStateEvent("popstate"));
  };
  return h("a", { href: url, onclick }, text);
}

const remotePath = ({ connection, path, pattern }) => `${connection}: ${path ?? pattern}`;

const nextRun = ({ runRequestId, jobId, waitingFor }) =>
  box("", runRequestId ? link(runHref(runRequestId), jobId) : `${jobId}, not yet. ${waitingFor ?? ""}`);

function about(run) {
  const { jobConfig: config, approval, startedBy: cause } = run;
  const other = (id) => id && link(runHref(id), id.slice(0, 8));
  const dagRun = new URL(`../dags/${run.dagId}/runs/${encodeURIComponent(run.dagRunId)}`, V1);
  return card(
    { title: "Details" },
    facts([
      ["Job", `${run.batchId} / ${run.jobId}${run.jobDeleted ? " (deleted)" : ""}`],
      ["Schedule", run.scheduleId],
      ["Started by", cause?.runRequestId && link(runHref(cause.runRequestId), `A run of ${cause.jobId}`)],
      ["Then started", run.nextRuns.length > 0 && run.nextRuns.map(nextRun)],
      ["Run for", scheduledFor(run)],
      ["Fetched from", config.fetchFrom && remotePath(run.source ?? config.fetchFrom)],
      ["Delivered to", run.result?.delivered && remotePath(run.result.delivered)],
      ["Data as of", config.fetchFrom && run.asOf && moment(run.asOf)],
      ["Mode", config.mode && choiceText(config.mode)],
      ["Sender", config.sender],
      ["Items no longer listed", config.sender && choiceText(config.onMissing ?? "keep", "onMissing")],
      ["Catalog", config.catalogId],
      ["Profile", config.profile],
      ["Took", run.duration != null && duration(run.duration)],
      approval && [words(approval.decision), [approval.by, approval.comment].filter(Boolean).join(": ")],
      [
        "Held for",
        approval?.decision === "APPROVED" &&
          run.holds.length > 0 &&
          run.holds.map((hold) => box("", hold.message)),
      ],
      ["Checked in", other(run.approvalOf)],
      ["Undoes", other(run.undoOf)],
      ["Run ID", run.runRequestId],
      ["Airflow", session.me.operator && run.dagRunId && airflowLink(dagRun, "Open the DAG run")],
    ]),
  );
}

function receiptsLink(run, feed) {
  const begun = !run.dryRun && run.result.successRecords + run.result.failedRecords > 0;
  const to = href("privacy", { search: run.runRequestId });
  return feed.direction === "delete" && begun && link(to, "Receipts", "button");
}

/** An edit of one record leads back to its product. */
function productLink({ jobConfig: { keys, catalogId, jobType } }) {
  const { productId, skuId } = (jobType === "CATALOG_EDIT" && keys?.length === 1 && keys[0]) || {};
  const to = href("catalog/product", { productId, skuId, catalogId });
  return (productId || skuId) && may("viewRecords") && link(to, "Open the product", "button");
}

function draw(run) {
  const feed = feedOf(run.jobConfig.jobType);
  const settled = !isActive(run) && run.result && !run.result.fieldsToClassify && !run.result.noNewFile;
  const readable = settled && feed && may(feed.privilege);
  const inSteps = !isDismissed(run) && (run.approvalOf || (run.dryRun && !run.appliedIn));
  const guided = feed?.direction === "import" && !run.undoOf && inSteps;
  const by = chainCause(run) ?? (run.triggeredBy ? `by ${run.triggeredBy}` : "");
  return page(
    {
      title: runTitle(run),
      note: box("actions", runStatus(run), `${feedTitle(run)} · started ${moment(run.startTime)} ${by}`),
      controls: feed && [readable && receiptsLink(run, feed), productLink(run), runActions(run, feed)],
    },
    guided && steps(run.dryRun ? 1 : 2 + (run.status === "COMPLETED")),
    held(run),
    outcome(run, feed),
    settled && [counts(run, feed), warnings(run.result.warnings)],
    readable && feed.channels && [leftOutCard(run), changesCard(run, feed)],
    readable && !feed.channels && [errorsCard(run, feed), changesCard(run, feed), entitiesCard(run)],
    box("columns", about(run), run.status !== "RUNNING" && attemptsCard(run)),
  );
}

export function runScreen({ id }) {
  // A short run is seen to end at once, and a long one is asked about every two seconds.
  let pause = 0.2;
  const pace = (run) => {
    if (isActive(run)) return (pause = Math.min(pause * 1.1, 2));
    pause = 0.2;
    return run.status === "AWAITING_APPROVAL" && 10;
  };
  return live(() => get(`runs/${id}`), draw, pace);
}
