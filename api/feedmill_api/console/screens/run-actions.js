// What the user may do to a run. Whatever writes or discards says so first.

import { execute, get, post, runPath, saveLink } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { people } from "../shared/format.js";
import { asking, button, field } from "../shared/forms.js";
import { bullets, link, notice } from "../shared/parts.js";
import { href, openRun, refresh } from "../shared/place.js";
import { awaitsApply, effects, holdsOf, isActive, plannedBy, toErase, tooManyBadRows } from "../shared/runs.js";
import { may } from "../shared/session.js";
import { IMPORT_OPTIONS } from "./import.js";

const say = (...text) => h("p", null, text);
const command = (run, verb, body) => post(`${runPath(run)}/${verb}`, body);
const runAgain = (run, changed) => execute(run, { ...run.jobConfig, ...changed }).then(openRun);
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
export function importAgain(run, text) {
  const kept = Object.fromEntries(IMPORT_OPTIONS.map((name) => [name, run.jobConfig[name]]));
  const to = href("import", { batchId: run.batchId, jobId: run.jobId, ...kept });
  return may("executeBatch", "uploadBatchFile") && run.jobConfig.fileUrl && link(to, text, "button");
}

const isErasure = (feed) => feed.direction === "delete";

/** What the plan does, and why it is held. Every dialog that applies a plan says this. */
const consequences = (run, feed) => [
  isErasure(feed)
    ? notice("bad", "This cannot be undone", "Their personal data is removed from every store.")
    : [
        say(`This will ${effects(plannedBy(run)) || "change nothing"}.`),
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
  const [holds, planned] = [run.result.holds, plannedBy(run)];
  const approver = may("approveBatch");
  if (!effects(planned) || !(approver || may("executeBatch"))) return null;
  const work = (body) => carryOut(run, body);
  if (holds && !approver) return button("Send for approval", work, "primary");
  if (!holds && !planned.deleted && feed.undoable) return button("Apply", work, "primary");
  return asking(holds ? "Approve and apply" : "Apply", {
    title: "Apply these changes?",
    content: () => [
      consequences(run, feed),
      approver && comment(),
    ],
    style: "primary",
    danger: true,
    work,
  });
}

const erase = (run, feed) =>
  toErase(run) > 0 &&
  asking("Erase", {
    title: erasureTitle(run),
    content: () => consequences(run, feed),
    style: "danger",
    danger: true,
    work: () => carryOut(run),
  });

const decide = (run, feed) => [
  asking("Reject", {
    title: "Reject this run?",
    content: () => [say("The run ends and nothing is written. It cannot be approved later."), comment()],
    danger: true,
    work: (body) => command(run, "reject", body).then(refresh),
  }),
  asking(isErasure(feed) ? "Approve and erase" : "Approve", {
    title: isErasure(feed) ? erasureTitle(run) : "Approve this run?",
    content: () => [
      consequences(run, feed),
      !isErasure(feed) && say("A record that has changed meanwhile is left alone."),
      comment(),
    ],
    style: isErasure(feed) ? "danger" : "primary",
    danger: !feed.undoable,
    work: (body) => command(run, "approve", body).then(refresh),
  }),
];

const stop = (run) =>
  asking("Stop", {
    title: "Stop this run?",
    content: () => say("What it has already written stays. You can then retry the rest, or undo an import."),
    danger: true,
    work: () => command(run, "stop").then(refresh),
  });

const retry = (run) =>
  asking("Retry", {
    title: "Retry this run?",
    content: () => say("It carries on with what is left. A run that wrote nothing starts again."),
    work: () => command(run, "retry").then(refresh),
  });

const undo = (run) =>
  asking("Undo", {
    title: "Undo this run?",
    content: () => [
      say(`This will ${effects(run.result, ["delete", "restore the old values of", "bring back"])}.`),
      say("Whatever has changed since then stays, and is reported as a conflict. An undo can be undone."),
    ],
    others: () => button("Preview first", () => command(run, "undo", { dryRun: true }).then(openRun)),
    danger: true,
    work: () => command(run, "undo").then(openRun),
  });

const undoTheRest = (run) => button("Check the conflicts again", () => undoAgain(run, { dryRun: true }));

function goodRowsOnly(run) {
  const lenient = { dryRun: true, errorThreshold: 100, tolerationPolicy: "LENIENT" };
  return button("Check the good rows alone", () => runAgain(run, lenient), "primary");
}

export function runActions(run, feed) {
  const { status, result } = run;
  const runner = may("executeBatch", feed.privilege);
  if (isActive(run)) return runner && stop(run);
  if (status === "AWAITING_APPROVAL") return may("approveBatch", feed.privilege) && decide(run, feed);
  const refused = tooManyBadRows(run);
  const dismissed = run.approval && run.approval.decision !== "APPROVED";
  const unfinished = status !== "COMPLETED" && run.dagRunId && !dismissed && !run.undoneIn;
  return [
    status === "FAILED" && !result && importAgain(run, "Change the file or settings"),
    runner && unfinished && !(refused && run.dryRun) && retry(run),
    runner && refused && run.dryRun && result?.failedRecords < result?.totalRecords && goodRowsOnly(run),
    runner && feed.undoable && !run.dryRun && !run.undoneIn && effects(result) && undo(run),
    runner && run.undoOf && !run.dryRun && !run.undoneIn && result?.conflicts > 0 && undoTheRest(run),
    awaitsApply(run) && plannedBy(run) && apply(run, feed),
    awaitsApply(run) && runner && isErasure(feed) && erase(run, feed),
    result?.jsonUrl && download("Download JSON", run, "jsonUrl"),
    result?.downloadUrl && download("Download", run, "downloadUrl", "primary"),
  ];
}
