// A run in a few words, as every screen names it.

import { count, duration, list, moment, NONE, number, words, zoned } from "./format.js";
import { badge, link, status, twoLines } from "./parts.js";
import { runHref } from "./place.js";
import { feedOf } from "./session.js";

export const isActive = (run) => ["INITIATED", "PENDING", "RUNNING"].includes(run.status);

export const tooManyBadRows = (run) => run.errorCode === "BATCH_ERROR_THRESHOLD_EXCEEDED";

/** Its plan was rejected, expired or was superseded, and can no longer be applied. */
export const isDismissed = (run) => Boolean(run.approval) && run.approval.decision !== "APPROVED";

/** A dry run whose plan is ready, and has been neither applied nor rejected. */
export const awaitsApply = (run) =>
  run.dryRun && run.status === "COMPLETED" && !run.appliedIn && !isDismissed(run) && !run.result?.noNewFile;

/** Whoever starts such a run cannot approve it. */
export const needsSecondPerson = (run) => run.jobConfig.approval === "second" && !run.undoOf;

/** The schedule's time that a run is for, which for a backfill is long before its start. */
export const scheduledFor = (run) => run.logicalDate && zoned(run.logicalDate, run.timezone ?? undefined);

export const feedTitle = (run) => feedOf(run.jobConfig.jobType)?.title ?? run.jobId;

const JOB_ONLY = ["after", "onSaleChange", "expectEveryHours"];

/** A run's parameters, for starting it again. Those that only a job can have may have changed since. */
export const runParameters = (run) =>
  Object.fromEntries(Object.entries(run.jobConfig).filter(([name]) => !JOB_ONLY.includes(name)));

export const isEdit = ({ jobConfig: { entity, set, release } }) => Boolean(entity && (set || release));

/** Such as "Edit of prices: amount and end date", or "Sale from 2027-07-05". */
function editTitle({ entity, set, release }) {
  const firstDay = set?.compareAtAmount && set.startDate?.match(/^"([\d-]+)"$/)?.[1];
  if (firstDay) return `Sale from ${firstDay}`;
  const names = new Set([...Object.keys(set ?? {}), ...(release ?? [])]);
  return `Edit of ${entity}: ${list([...names].map((name) => words(name).toLowerCase()))}`;
}

export function runTitle(run) {
  const config = run.jobConfig;
  const file = (run.source?.path ?? config.fileUrl)?.split("/").at(-1);
  const channel = run.result?.channel && `${words(run.result.channel)} feed`;
  const rollback =
    feedOf(config.jobType)?.direction === "rollback" && `${feedTitle(run)} to ${moment(config.to)}`;
  const subject = isEdit(run) ? editTitle(config) : rollback || (file ?? channel ?? feedTitle(run));
  return run.undoOf ? `Undo of ${subject}` : subject;
}

export function runStatus(run) {
  if (run.appliedIn) return badge("Checked and applied");
  if (run.undoneIn) return badge("Undone");
  if (isDismissed(run)) return badge(words(run.approval.decision));
  if (run.waitingFor) return badge("Waiting its turn", "info");
  if (run.result?.noNewFile) return badge("No new file");
  if (run.status === "FAILED" && run.dryRun) return badge("Check failed", "warn");
  if (run.status === "COMPLETED" && run.dryRun) return badge("Checked");
  if (run.status === "COMPLETED" && run.result?.failedRecords) return badge("Completed with errors", "warn");
  if (run.errorCode === "BATCH_SCHEDULE_SKIPPED") return badge("Skipped", "warn");
  return status(run.status);
}

/** The records that an import set out to create, update and delete. An object import has only its counts. */
export const plannedBy = ({ result }) => result?.planned ?? (result?.objects && result);

/** How many people an erasure's plan names. */
export const toErase = ({ result }) => result.totalRecords - result.legalHolds;

/** Why a run waits or waited for approval, or why a check's plan would. */
export const holdsOf = (run) => (run.holds.length ? run.holds : (run.result?.holds ?? []));

/** Such as "create 3 records and delete 1 record", with a verb for each of the three counts. */
export function effects(counts, verbs = ["create", "update", "delete"], noun = "record") {
  const amounts = [counts?.created, counts?.updated, counts?.deleted];
  return list(amounts.map((amount, at) => amount && `${verbs[at]} ${count(amount, noun)}`));
}

/** The fields whose pins an edit releases. That changes no value, so no count shows it. */
export const released = ({ jobConfig, undoOf }) =>
  !undoOf && list((jobConfig.release ?? []).map((name) => words(name).toLowerCase()));

const rows = ({ result }) =>
  result
    ? twoLines(number(result.totalRecords), result.failedRecords > 0 && `${number(result.failedRecords)} bad`)
    : NONE;

const subtitle = (run) => (run.backfilled ? `${run.jobId} · for ${scheduledFor(run)}` : run.jobId);

/** Why a chain started the run, such as "after catalog". */
export function chainCause({ startedBy }) {
  if (!startedBy) return null;
  if (startedBy.reason === "sale") return "for a sale's start or end";
  return `after ${startedBy.reason === "undo" ? "an undo, by way of " : ""}${startedBy.jobId}`;
}

const origin = (run) => run.scheduleId ?? chainCause(run) ?? run.triggeredBy;

export const RUN_COLUMNS = [
  ["Run", (run) => twoLines(link(runHref(run.runRequestId), runTitle(run)), subtitle(run))],
  ["Status", runStatus],
  ["Rows", rows, "number"],
  ["Started", (run) => twoLines(moment(run.startTime), origin(run)), "nowrap"],
  ["Took", (run) => duration(run.duration), "number"],
];

export const runPace = ({ items }) => (items.some(isActive) ? 2 : 15);
