// Run a schedule's job for past days, and follow or cancel that.

import { post, schedulePath } from "../shared/api.js";
import { box, fill, h } from "../shared/dom.js";
import { count, moment, number } from "../shared/format.js";
import { asking, field, fields, values } from "../shared/forms.js";
import { live } from "../shared/live.js";
import { bullets, link, notice, progress } from "../shared/parts.js";
import { href, refresh } from "../shared/place.js";

const LISTED = 10;

function listed({ logicalDates }, timezone) {
  const times = logicalDates.map((time) => moment(time, timezone));
  if (times.length > LISTED) times.splice(LISTED - 2, times.length - LISTED + 1, "…");
  return notice("info", `${count(logicalDates.length, "run")}, one after the other`, bullets(times));
}

export function startBackfill(schedule) {
  const path = `${schedulePath(schedule)}/backfills`;
  const content = () => {
    const times = box("live");
    const oninput = () => {
      const period = values(days);
      const load = () => post(`${path}/preview`, period);
      fill(times, period.from && period.to && live(load, (found) => listed(found, schedule.timezone)));
    };
    // Days are sent as they are, so the server reads them in the schedule's zone.
    const day = (label, name) => field(label, name, { type: "date", required: true, oninput });
    const days = fields(day("First day", "from"), day("Last day", "to"));
    const text = `The job runs once for each of the schedule's times on these days, in ${schedule.timezone}.`;
    return [h("p", null, text), days, times];
  };
  return asking("Backfill", {
    title: `Backfill “${schedule.name}”`,
    content,
    work: (period) => post(path, period).then(refresh),
  });
}

export const cancelBackfill = (schedule) =>
  asking("Cancel backfill", {
    title: `Cancel the backfill of “${schedule.name}”?`,
    submit: "Drop the rest",
    content: "The times that have not started are dropped. A run that has started goes on.",
    danger: true,
    work: () => post(`${schedulePath(schedule)}/backfills/cancel`).then(refresh),
  });

export const backfillProgress = ({ backfill, batchId, jobId }) =>
  backfill &&
  box(
    "small",
    link(
      href("runs", { batchId, jobId }),
      `Backfill: ${number(backfill.ended)} of ${count(backfill.total, "run")}`,
    ),
    progress("Backfill", backfill.ended / backfill.total),
  );
