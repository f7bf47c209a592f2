// How the tenant's feeds have gone, and what needs attention.

import { every, get } from "../shared/api.js";
import { barChart } from "../shared/chart.js";
import { box } from "../shared/dom.js";
import { compact, duration, instant, moment, number, OWN_ZONE, percent } from "../shared/format.js";
import { live } from "../shared/live.js";
import { card, empty, figures, link, page, tabs, twoLines } from "../shared/parts.js";
import { href, runHref } from "../shared/place.js";
import { may } from "../shared/session.js";
import { table } from "../shared/table.js";
import { importLink, waitingRuns } from "./runs.js";
import { BLOCKERS } from "./schedules.js";

const PERIODS = [7, 30, 90];

const FAILING = [
  ["Job", (job) => twoLines(link(runHref(job.runRequestId), job.jobId), moment(job.startTime)), "nowrap"],
  ["Last error", (job) => job.errorMessage, "wide"],
  ["Failures", (job) => number(job.failureCount), "number"],
];
const why = (tick) =>
  tick.errorMessage ?? BLOCKERS[tick.blockedBy] ?? "It is overdue. Airflow's scheduler may be down.";
const MISSED = [
  ["Schedule", (tick) => twoLines(tick.scheduleId, tick.jobId)],
  ["Due", (tick) => moment(tick.logicalDate ?? tick.nextRunTime), "nowrap"],
  ["Why", why, "wide"],
];

function listCard(title, columns, items, none) {
  return card({ title }, items.length ? table(title, columns, items) : empty(...none));
}

function trends(found, dates) {
  if (!found.totalRuns) {
    const advice = "Success rate, rows and duration will be charted here.";
    return card({}, empty("No runs in this period", advice, importLink()));
  }
  const days = dates.map((date) => found.byDay.find((each) => each.date === date) ?? { date });
  const failed = href("runs", { status: "FAILED", dryRun: false, from: dates[0] });
  return [
    figures([
      ["Runs", number(found.totalRuns)],
      ["Completed", percent(found.successRate)],
      ["Failed", link(failed, number(found.failureCount)), found.failureCount > 0 && "bad"],
      ["Rows", number(found.rows)],
      ["Bad rows", number(found.rejectedRows), found.rejectedRows > 0 && "bad"],
      ["Average time", duration(found.averageDuration)],
    ]),
    box(
      "columns",
      barChart("Runs completed by day", days, "successRate", percent, (rate) => (rate < 90 ? "warn" : "")),
      barChart("Rows by day", days, "rows", compact),
      barChart("Average duration by day", days, "averageDuration", duration),
    ),
    listCard("Failing feeds", FAILING, found.failing, [
      "Nothing is failing",
      "No job's last run has failed.",
    ]),
  ];
}

function missed(from) {
  const load = async () => {
    const [overdue, skipped] = await Promise.all([
      every("schedules", { overdue: true }),
      get("events", { type: "batch.schedule.skipped", from, pageSize: 10 }),
    ]);
    return [...overdue, ...skipped.items.map(({ data }) => data)];
  };
  const none = ["None was missed", "No schedule is overdue, and none was skipped."];
  return live(
    load,
    (ticks) => listCard("Schedules that did not fire", MISSED, ticks, none),
    () => 60,
  );
}

export function overviewScreen({ query }) {
  const length = PERIODS.find((days) => String(days) === query.days) ?? 30;
  const today = new Date();
  const date = (_, at) =>
    new Date(Date.UTC(today.getFullYear(), today.getMonth(), today.getDate() - (length - 1 - at)))
      .toJSON()
      .slice(0, 10);
  const dates = Array.from({ length }, date);
  return page(
    {
      title: "Overview",
      note: `All jobs, by day in ${OWN_ZONE}. Checks are left out, even those that failed.`,
      controls: tabs(PERIODS.map((days) => [`${days} days`, href("overview", { days }), days === length])),
    },
    waitingRuns(),
    live(
      () => get("overview", { from: instant(dates[0]), timezone: OWN_ZONE }),
      (found) => trends(found, dates),
      () => 60,
    ),
    may("viewBatch") && missed(instant(dates[0])),
  );
}
