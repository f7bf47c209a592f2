// The schedules of all jobs.

import { get, jobPath, post } from "../shared/api.js";
import { createButton, editButton } from "../shared/definitions.js";
import { box, fill, h } from "../shared/dom.js";
import { moment } from "../shared/format.js";
import { asking, button, field, fields, values } from "../shared/forms.js";
import { storedParameters } from "../shared/parameters.js";
import { actions, badge, card, code, empty, muted, page, status, twoLines } from "../shared/parts.js";
import { go, refresh } from "../shared/place.js";
import { feedOf, may } from "../shared/session.js";
import { pagedTable } from "../shared/table.js";
import { batchesWithJobs } from "./jobs.js";

const EXAMPLES = {
  "cron(0 2 * * ? *)": "Every day at 02:00",
  "cron(0 6 ? * MON-FRI *)": "Weekdays at 06:00",
  "cron(0 0 1 * ? *)": "The first of each month",
  "rate(1 hour)": "Every hour",
};
const TYPING_PAUSE = 200;

const schedulePath = (schedule) => `${jobPath(schedule)}/schedules/${schedule.scheduleId}`;

function timing({ repeatInterval, timezone }) {
  const times = h("div", { class: "notice", role: "status" });
  let turn = 0;
  const preview = async () => {
    const mine = ++turn;
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
    if (mine !== turn) return;
    const { repeatInterval: expression, timezone } = values(inputs);
    const line = (time) => h("li", null, moment(time, timezone ?? "UTC"));
    const found = await get("schedules/preview", { expression, timezone, count: 5 })
      .then(({ next }) => (next.length ? h("ul", null, next.map(line)) : "It will never fire."))
      .catch((error) => (expression ? error.message : "Write when it should run."));
    if (mine === turn) fill(times, h("strong", null, "Next five times"), found);
  };
  const inputs = h(
    "div",
    { oninput: preview },
    fields(
      field("When", "repeatInterval", {
        value: repeatInterval,
        required: true,
        list: "examples",
        hint: "Such as cron(0 2 * * ? *) or rate(6 hours).",
      }),
      field("Time zone", "timezone", { value: timezone, required: true, list: "zones" }),
    ),
    h(
      "datalist",
      { id: "examples" },
      Object.entries(EXAMPLES).map(([value, text]) => h("option", { value }, text)),
    ),
    h(
      "datalist",
      { id: "zones" },
      Intl.supportedValuesOf("timeZone").map((value) => h("option", { value })),
    ),
  );
  preview();
  return [inputs, times];
}

function parametersOf(job, given) {
  const feed = feedOf(job.jobParams.jobType);
  return feed && storedParameters(feed, given, "parameters");
}

async function newFields() {
  const jobs = (await batchesWithJobs()).flatMap((batch) => batch.jobs);
  const allowed = jobs.filter((job) => may(feedOf(job.jobParams.jobType)?.privilege));
  if (!allowed.length) throw new Error("Create a job first. A schedule runs one.");
  const parameters = box("live", parametersOf(allowed[0]));
  const onchange = ({ target }) => fill(parameters, parametersOf(allowed[target.selectedIndex]));
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return [
    field("Job", "parent", { options: allowed.map((job) => [jobPath(job), job.name]), onchange }),
    timing({ repeatInterval: Object.keys(EXAMPLES)[0], timezone: timeZone }),
    parameters,
  ];
}

const editFields = async (schedule) => [
  timing(schedule),
  parametersOf(await get(jobPath(schedule)), schedule.parameters),
];

function backfill(schedule) {
  const { batchId, jobId } = schedule;
  const when = (label, name) => field(label, name, { type: "datetime-local", required: true });
  return asking("Backfill", {
    title: `Backfill “${schedule.name}”`,
    content: () => [
      h("p", null, "The job runs once for each time at which this schedule falls in the period."),
      fields(when("From", "from"), when("To", "to")),
    ],
    work: async ({ from, to }) => {
      await post(`${schedulePath(schedule)}/backfills`, { from: new Date(from), to: new Date(to) });
      go("runs", { batchId, jobId });
    },
  });
}

function controls(schedule) {
  const { batchId, jobId, scheduleId } = schedule;
  if (schedule.state === "STOPPED" || !schedule.repeatInterval) return null;
  const [text, state] = schedule.state === "ACTIVE" ? ["Pause", "PAUSED"] : ["Resume", "ACTIVE"];
  const toggle = () => post(`schedules/${scheduleId}/state`, { state, batchId, jobId }).then(refresh);
  const loss = "It will not fire again.";
  return actions(
    may("updateBatch") && button(text, toggle),
    may("executeBatch") && backfill(schedule),
    editButton({ noun: "schedule", path: schedulePath(schedule), record: schedule, more: editFields, loss }),
  );
}

const COLUMNS = [
  ["Schedule", (one) => twoLines(one.name, one.jobId)],
  [
    "When",
    (one) => (one.repeatInterval ? twoLines(code(one.repeatInterval), one.timezone) : muted("Once")),
    "nowrap",
  ],
  ["State", (one) => (one.overdue ? badge("Overdue", "bad") : status(one.state))],
  [
    "Next run",
    (one) => twoLines(moment(one.nextRunTime), one.lastRunTime && `Last: ${moment(one.lastRunTime)}`),
    "nowrap",
  ],
];

export function schedulesScreen() {
  const none = empty(
    "No schedules yet",
    "A schedule runs a job at set times, such as an export every night.",
  );
  const columns = [
    ...COLUMNS,
    (may("updateBatch") || may("executeBatch")) && ["Actions", controls, "controls"],
  ];
  return page(
    {
      title: "Schedules",
      note: "Jobs that run at set times. Times are shown in your own time zone.",
      controls: createButton({
        noun: "schedule",
        path: (job) => `${job}/schedules`,
        more: newFields,
        style: "primary",
      }),
    },
    card(
      { title: "All schedules" },
      pagedTable({ label: "Schedules", path: "schedules", columns, none, pageSize: 50 }),
    ),
  );
}
