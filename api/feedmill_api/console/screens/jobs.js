// Batches, each with its jobs.

import { batchPath, every, execute, jobPath, write } from "../shared/api.js";
import { chainFields } from "../shared/chain-fields.js";
import { createButton, editButton } from "../shared/definitions.js";
import { box, fill, h } from "../shared/dom.js";
import { asking, button, field, fields, tick } from "../shared/forms.js";
import { storedParameters } from "../shared/parameters.js";
import { actions, card, empty, link, muted, page, status, twoLines } from "../shared/parts.js";
import { href, openRun, refresh } from "../shared/place.js";
import { feedOf, may, session } from "../shared/session.js";
import { table } from "../shared/table.js";

const POLICIES = [
  ["LENIENT", "Apply the good rows"],
  ["STRICT", "Fail the whole run"],
];
const PERCENT = { type: "number", min: 0, max: 100, step: "any", required: true };

/** Each batch, with its `jobs`. */
async function batchesWithJobs() {
  const withJobs = async (batch) => ({ ...batch, jobs: await every(`${batchPath(batch)}/jobs`) });
  const batches = (await every("batches")).toSorted((one, other) => one.name.localeCompare(other.name));
  return Promise.all(batches.map(withJobs));
}

export const allJobs = async () => (await batchesWithJobs()).flatMap((batch) => batch.jobs);

/** A job's name, with its ids if another of these jobs has the same. */
export function jobLabel(job, jobs) {
  const shared = jobs.some((other) => other !== job && other.name === job.name);
  return shared ? `${job.name} (${job.batchId} / ${job.jobId})` : job.name;
}

const batchFields = (batch = {}) => [
  field("Description", "description", { value: batch.description }),
  fields(
    field("Longest run, in seconds", "maxRuntime", { type: "number", min: 1, value: batch.maxRuntime }),
    field("Retries after an outage", "retryPolicy.maxRetries", {
      type: "number",
      min: 0,
      required: true,
      value: batch.retryPolicy?.maxRetries ?? 3,
    }),
  ),
  tick("A job may have several runs at once", {
    name: "allowParallelExecution",
    checked: batch.allowParallelExecution,
  }),
];

async function jobFields(job = { errorThreshold: 10 }) {
  const jobs = await allJobs();
  const { jobParams } = job;
  // A parameter of the same name outranks the job's own field, so then that is the one to change.
  const policy = (label, name, how) =>
    jobParams?.[name] == null
      ? field(label, name, { ...how, value: job[name] })
      : field(label, `jobParams.${name}`, { ...how, value: jobParams[name] });
  // A new job leaves the choice to its feed: an object import is strict.
  const policies = jobParams ? POLICIES : [["", "As is usual for the feed"], ...POLICIES];
  const feeds = session.feeds.filter((feed) => may(feed.privilege));
  const parameters = box("live");
  const show = (feed) =>
    fill(parameters, chainFields(feed, job, jobs), feed && storedParameters(feed, jobParams, "jobParams"));
  show(jobParams ? feedOf(jobParams.jobType) : feeds[0]);
  return [
    !jobParams &&
      field("Feed", "jobParams.jobType", {
        options: feeds.map((feed) => [feed.jobType, feed.title]),
        onchange: ({ target }) => show(feedOf(target.value)),
      }),
    fields(
      policy("With bad rows", "tolerationPolicy", { options: policies }),
      policy("Most bad rows, in percent", "errorThreshold", PERCENT),
    ),
    parameters,
  ];
}

function start(job) {
  const { batchId, jobId, jobParams } = job;
  const feed = feedOf(jobParams.jobType);
  if (job.status !== "ACTIVE" || !may("executeBatch", feed?.privilege)) return null;
  if (feed?.privilege && !jobParams.retentionDays) return link(href("privacy"), "Open", "button");
  if (feed?.direction === "import" && !jobParams.fileUrl && !jobParams.fetchFrom) {
    return may("uploadBatchFile") && link(href("import", { batchId, jobId }), "Import", "button");
  }
  // The ready jobs for edits, rollbacks and channels get their parameters from other screens.
  if (feed?.parameters.required?.some((name) => name !== "fileUrl" && !(name in jobParams))) return null;
  return asking("Run", {
    title: `Run “${job.name}” now?`,
    content: () =>
      h("p", null, feed?.description.replaceAll("`", ""), " It uses the job's saved parameters."),
    danger: feed?.direction === "delete",
    work: () => execute(job, {}).then(openRun),
  });
}

function controls(job) {
  const [text, next] = job.status === "ACTIVE" ? ["Switch off", "INACTIVE"] : ["Switch on", "ACTIVE"];
  const toggle = () => write("PATCH", jobPath(job), { status: next }).then(refresh);
  const allowed = may(feedOf(job.jobParams.jobType)?.privilege);
  const loss = "Its schedules are deleted with it.";
  return actions(
    start(job),
    allowed && may("updateBatch") && button(text, toggle),
    allowed && editButton({ noun: "job", path: jobPath(job), record: job, more: jobFields, loss }),
    may("viewBatchHistory") &&
      link(href("runs", { batchId: job.batchId, jobId: job.jobId }), "Runs", "button"),
  );
}

const startsWhen = ({ chain }) =>
  [chain?.after && `After ${chain.after}`, chain?.onSaleChange && "When a sale starts or ends"].map(
    (text) => text && box("muted small", text),
  );

const COLUMNS = [
  ["Job", (job) => twoLines(job.name, job.jobId), "third"],
  ["Feed", (job) => feedOf(job.jobParams.jobType)?.title ?? muted("Outside engine"), "fifth"],
  ["Status", (job) => [status(job.status), startsWhen(job)]],
  ["Actions", controls, "controls third"],
];

function batchCard(batch) {
  const path = batchPath(batch);
  const loss = "Its jobs and their schedules are deleted with it.";
  return card(
    {
      title: batch.name,
      note: batch.description ?? batch.batchId,
      controls: [
        createButton({ noun: "job", path: () => `${path}/jobs`, more: jobFields }),
        editButton({ noun: "batch", path, record: batch, more: batchFields, loss }),
      ],
    },
    batch.jobs.length
      ? table(`Jobs of ${batch.name}`, COLUMNS, batch.jobs)
      : empty("No jobs yet", "A job is a feed with saved settings."),
  );
}

const hasOwnJobs = (batch) => batch.jobs.some((job) => job.jobId !== batch.batchId) || !batch.jobs.length;

export async function jobsScreen() {
  // Or the tenant's own jobs would be lost among the ready ones.
  const batches = (await batchesWithJobs()).toSorted((one, other) => hasOwnJobs(other) - hasOwnJobs(one));
  return page(
    {
      title: "Batches and jobs",
      note: "A job is a feed with saved settings. A batch groups jobs, and sets their limits.",
      controls: createButton({ noun: "batch", path: () => "batches", more: batchFields, style: "primary" }),
    },
    batches.length ? batches.map(batchCard) : empty("No batches", "Create one to hold your jobs."),
  );
}
