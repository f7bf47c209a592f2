// What the user may do to a run. Whatever writes or discards says so first.

import { execute, get, post, runPath, saveLink } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { count, people } from "../shared/format.js";
import { asking, button, field } from "../shared/forms.js";
import { bullets, link, notice } from "../shared/parts.js";
import { href, openRun, refresh } from "../shared/place.js";
import {
  awaitsApply,
  effects,
  holdsOf,
  isActive,
  isDismissed,
  needsSecondPerson,
  plannedBy,
  released,
  runParameters,
  toErase,
  tooManyBadRows,
} from "../shared/runs.js";
import { may, session } from "../shared/session.js";
import { IMPORT_OPTIONS } from "./import.js";
import { classify } from "./run-classify.js";

const IN_A_FEED = [["add", "change", "remove"], "item"];

const say = (...text) => h("p", null, text);
const command = (run, verb, body) => post(`${runPath(run)}/${verb}`, body);
const runAgain = (run, changed) => execute(run, { ...runParameters(run), ...changed }).then(openRun);
const comment = () => field("Comment (optional)", "comment", { maxlength: 2000 });

/** Links expire, so the run is read again for a fresh one. */
export function download(text, { runRequestId }, name, style) {
  const work = async () => {
    const found = (await get(`runs/${runRequestId}`)).result?.[name];
    if (!found) throw new Error("This file is no longer available.");
    saveLink(found);
  };
  return button(text, work, style);
}

/** Back to the import screen, with the settings of this run. */
function importAgain(run, text, changed = {}) {
  const kept = Object.fromEntries(IMPORT_OPTIONS.map((name) => [name, run.jobConfig[name]]));
  const to = href("import", { batchId: run.batchId, jobId: run.jobId, ...kept, ...changed });
  const possible = may("executeBatch", "uploadBatchFile") && run.jobConfig.fileUrl && !run.jobDeleted;
  return possible && link(to, text, "button");
}

/** The error file holds only some rows, so nothing may happen to the records that it lacks. */
export function importCorrected(run) {
  const { mode, onMissing } = run.jobConfig;
  const partial = { mode: /sync/i.test(mode) ? "upsert" : mode, onMissing: onMissing && "keep" };
  return importAgain(run, "Import corrected file", partial);
}

// Only an undo can do without its job.
const canRun = (run) => !run.jobDeleted || Boolean(run.undoOf);
const isErasure = (feed) => feed.direction === "delete";

export const conflictsStay = ({ result }) =>
  `It leaves ${count(result.conflicts, "record")} that something else has changed or come to need since.`;

/** What the plan does, and why it is held. Every dialog that applies a plan says this. */
const consequences = (run, feed) => [
  isErasure(feed)
    ? [
        notice("bad", "This cannot be undone", "Their personal data is erased."),
        run.result.warnings.length > 0 && bullets(run.result.warnings),
      ]
    : [
        say(`This will ${effects(plannedBy(run), ...(feed.channels ? IN_A_FEED : [])) || "change nothing"}.`),
        run.undoOf && run.result.conflicts > 0 && say(conflictsStay(run)),
        !feed.undoable && say("This cannot be undone."),
      ],
  holdsOf(run).length > 0 && bullets(holdsOf(run).map((hold) => hold.message)),
];

const erasureTitle = (run) => `Erase ${people(toErase(run))} for good?`;

const undoAgain = (undo, body) => command({ ...undo, runRequestId: undo.undoOf }, "undo", body).then(openRun);

/** Approval applies the very plan that a dry run showed. Without that privilege, it is planned afresh. */
function carryOut(run, decision) {
  if (may("approveBatch")) return command(run, "approve", decision).then(openRun);
  if (run.undoOf) return undoAgain(run);
  return runAgain(run, { dryRun: false });
}

function apply(run, feed) {
  const [held, approver] = [holdsOf(run).length > 0, may("approveBatch")];
  const work = (body) => carryOut(run, body);
  if (!held && !plannedBy(run).deleted && feed.undoable) return button("Apply", work, "primary");
  return asking(held ? "Approve and apply" : "Apply", {
    title: run.undoOf ? "Undo the run?" : "Apply these changes?",
    content: () => [consequences(run, feed), approver && comment()],
    style: "primary",
    danger: true,
    work,
  });
}

const erase = (run, feed) =>
  asking("Erase", {
    title: erasureTitle(run),
    content: () => consequences(run, feed),
    style: "danger",
    danger: true,
    work: () => carryOut(run),
  });

const reject = (run) =>
  asking("Reject", {
    title: run.dryRun ? "Reject this check?" : "Reject this run?",
    content: () => [say("It goes no further, and this plan cannot be applied later."), comment()],
    danger: true,
    work: (body) => command(run, "reject", body).then(refresh),
  });

/** What can become of a check's plan: it is rejected, left to someone else, or applied. */
function concludeCheck(run, feed) {
  if (!(isErasure(feed) ? toErase(run) : effects(plannedBy(run)) || released(run))) return null;
  const [approver, runner] = [may("approveBatch", feed.privilege), may("executeBatch", feed.privilege)];
  const mustWait = holdsOf(run).length > 0 && !mayApprove(run);
  const approval = needsSecondPerson(run) ? "second" : "always";
  // The sender's own approval only makes a run that waits, and that run stays linked to this check.
  const send = () => (approver && mustWait ? carryOut(run) : runAgain(run, { dryRun: false, approval }));
  return [
    approver && reject(run),
    canRun(run) && runner && !run.undoOf && button("Send for approval", send, mustWait && "primary"),
    canRun(run) && (approver || runner) && !mustWait && (isErasure(feed) ? erase : apply)(run, feed),
  ];
}

export const mayApprove = (run) =>
  may("approveBatch") && !(needsSecondPerson(run) && run.triggeredBy === session.me.name);

const approve = (run, feed) =>
  asking(isErasure(feed) ? "Approve and erase" : "Approve", {
    title: isErasure(feed) ? erasureTitle(run) : "Approve this run?",
    content: () => [
      consequences(run, feed),
      !isErasure(feed) && !feed.channels && say("A record that has changed meanwhile is left alone."),
      comment(),
    ],
    style: isErasure(feed) ? "danger" : "primary",
    danger: !feed.undoable,
    work: (body) => command(run, "approve", body).then(refresh),
  });

const stop = (run) =>
  asking("Stop", {
    title: "Stop this run?",
    content: "What it has already written stays. You can then retry the rest, or undo an import.",
    danger: true,
    work: () => command(run, "stop").then(refresh),
  });

const retry = (run) =>
  asking("Retry", {
    title: "Retry this run?",
    content: () =>
      say(
        "A run that has begun to write carries on with what is left. One that wrote nothing starts again, ",
        "with the job as it is now, and fetches a remote file anew.",
      ),
    work: () => command(run, "retry").then(refresh),
  });

/** Only a check can tell how much is still as the run left it, so an undo starts as one. */
const undo = (run) => button("Undo", () => command(run, "undo", { dryRun: true }).then(openRun));

const undoTheRest = (run) => button("Check the conflicts again", () => undoAgain(run, { dryRun: true }));

function goodRowsOnly(run) {
  const lenient = { dryRun: true, errorThreshold: 100, tolerationPolicy: "LENIENT" };
  return button("Check the good rows alone", () => runAgain(run, lenient), "primary");
}

export function runActions(run, feed) {
  const { status, result } = run;
  const runner = may("executeBatch", feed.privilege);
  if (isActive(run)) return runner && stop(run);
  if (status === "AWAITING_APPROVAL") {
    const approver = may("approveBatch", feed.privilege);
    const file = result?.downloadUrl && download("Download", run, "downloadUrl");
    return [file, approver && [reject(run), canRun(run) && mayApprove(run) && approve(run, feed)]];
  }
  const refused = tooManyBadRows(run);
  const unfinished = status !== "COMPLETED" && run.dagRunId && !isDismissed(run) && !run.undoneIn;
  const again = runner && canRun(run);
  return [
    status === "FAILED" && !result && importAgain(run, "Change the file or settings"),
    again && unfinished && !(refused && run.dryRun) && retry(run),
    again && result?.fieldsToClassify && classify(run),
    again && refused && run.dryRun && result?.failedRecords < result?.totalRecords && goodRowsOnly(run),
    runner && feed.undoable && !run.dryRun && !run.undoneIn && effects(result) && undo(run),
    runner && run.undoOf && !run.dryRun && !run.undoneIn && result?.conflicts > 0 && undoTheRest(run),
    awaitsApply(run) && concludeCheck(run, feed),
    result?.jsonUrl && download("Download JSON", run, "jsonUrl"),
    result?.downloadUrl && download("Download", run, "downloadUrl", "primary"),
  ];
}
