// The feeds for sales channels, each with its published file, address and schedule.

import { every, execute, get, jobPath, post, runPath } from "../shared/api.js";
import { deleteButton } from "../shared/definitions.js";
import { count, list, moment } from "../shared/format.js";
import { asking, button } from "../shared/forms.js";
import { live } from "../shared/live.js";
import { actions, card, empty, facts, link, page } from "../shared/parts.js";
import { href, openRun, refresh, runHref } from "../shared/place.js";
import { isActive, runStatus } from "../shared/runs.js";
import { feedOf, may } from "../shared/session.js";
import { channelForm } from "./channel-form.js";
import { addressField } from "./channel-run.js";

async function withRunAndSchedules(job) {
  const { batchId, jobId } = job;
  const [runs, schedules] = await Promise.all([
    may("viewBatchHistory") && get("runs", { batchId, jobId, pageSize: 1 }),
    every(`${jobPath(job)}/schedules`),
  ]);
  return { ...job, lastRun: runs?.items?.[0], schedules };
}

const replaceAddress = (job) =>
  asking("Replace address", {
    title: `Replace the address of “${job.name}”?`,
    content: "The present address stops answering at once. The channel must be given the new one.",
    danger: true,
    work: () => post(`${jobPath(job)}/replace-feed-url`).then(refresh),
  });

const putBack = (job) =>
  asking("Put back the previous file", {
    title: "Put back the previous file?",
    content: "It stays up until the job runs again. To keep it longer, pause the job's schedule.",
    work: () => post(`${runPath({ ...job, ...job.published })}/undo`).then(openRun),
  });

function remove(job) {
  const loss = "Its address stops answering, and its schedules go. Past runs stay in the history.";
  return deleteButton("Delete", jobPath(job), `Delete the feed “${job.name}”?`, loss);
}

function whenItRuns({ status, schedules, jobParams }) {
  if (status !== "ACTIVE") return "Never: the job is switched off";
  const [next] = schedules.flatMap((one) => (one.state === "ACTIVE" && one.nextRunTime) || []).toSorted();
  const times = [
    next && `at ${moment(next)}`,
    jobParams.after && `after ${jobParams.after}`,
    jobParams.onSaleChange && "when a sale starts or ends",
  ];
  const text = list(times).replace(/^./, (first) => first.toUpperCase());
  return actions(text || "Only when started", link(href("schedules"), "Schedules"));
}

function feedCard(job) {
  const { batchId, jobId, jobParams, published, lastRun } = job;
  const channel = feedOf("CHANNEL_EXPORT").channels.find(({ name }) => name === jobParams.channel);
  const format = (jobParams.format ?? channel?.formats[0])?.toUpperCase();
  const runs = may("executeBatch") && job.status === "ACTIVE";
  const file = published && `${count(published.items, "item")}, as of ${moment(published.asOf)}`;
  const left = lastRun?.result?.failedRecords;
  return card(
    {
      title: job.name,
      note: [channel?.title, format, jobParams.currency, jobParams.locale].filter(Boolean).join(" · "),
      controls: [
        runs && button("Publish now", () => execute(job, {}).then(openRun)),
        may("updateBatch") && link(href("channels/edit", { batchId, jobId }), "Edit", "button"),
        may("viewBatchHistory") && link(href("runs", { batchId, jobId }), "Runs", "button"),
      ],
    },
    facts([
      ["Published", file ?? "Nothing yet"],
      lastRun && [
        "Last run",
        actions(
          link(runHref(lastRun.runRequestId), moment(lastRun.startTime)),
          runStatus(lastRun),
          left > 0 && `${count(left, "item")} left out`,
        ),
      ],
      ["Next run", whenItRuns(job)],
    ]),
    published?.feedUrl && addressField(published.feedUrl),
    actions(
      runs && published?.hasPrevious && putBack(job),
      may("updateBatch") && published && replaceAddress(job),
      remove(job),
    ),
  );
}

export function channelsScreen(at) {
  if (at.id) return channelForm(at);
  const none = empty("No feeds yet", "A feed lists your products for Google, Meta or any other channel.");
  const text = may("createBatch") ? "New feed" : may("executeBatch") && "Make a file";
  return page(
    {
      title: "Channels",
      note: "Each feed is published at an address that stays the same. A sweeping change waits for approval.",
      controls: text && link(href("channels/edit"), text, "button primary"),
    },
    live(
      async () => Promise.all((await every("channels")).map(withRunAndSchedules)),
      (jobs) => (jobs.length ? jobs.map(feedCard) : card({}, none)),
      (jobs) => (jobs.some(({ lastRun }) => lastRun && isActive(lastRun)) ? 2 : 15),
    ),
  );
}
