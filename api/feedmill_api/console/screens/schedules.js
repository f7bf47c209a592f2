// The schedules of all jobs.

import { get, jobPath, post, schedulePath } from "../shared/api.js";
import { createButton, editButton } from "../shared/definitions.js";
import { box, fill, h } from "../shared/dom.js";
import { moment, OWN_ZONE } from "../shared/format.js";
import { asking, button, field, fields, values, zoneField } from "../shared/forms.js";
import { storedParameters } from "../shared/parameters.js";
import { actions, badge, card, code, empty, muted, page, status, twoLines } from "../shared/parts.js";
import { refresh } from "../shared/place.js";
import { feedOf, may } from "../shared/session.js";
import { pagedTable } from "../shared/table.js";
import { allJobs, jobLabel } from "./jobs.js";
import { backfillProgress, cancelBackfill, startBackfill } from "./schedule-backfill.js";

const EXAMPLES = {
  "cron(0 2 * * ? *)": "Every day at 02:00",
  "cron(0 6 ? * MON-FRI *)": "Weekdays at 06:00",
  "cron(0 0 1 * ? *)": "The first of each month",
  "rate(1 hour)": "Every hour",
};
const TYPING_PAUSE = 200;
export const BLOCKERS = {
  JOB_INACTIVE: "Its job is switched off.",
  NO_FILE: "It has no file to read. Give it, or its job, one to fetch.",
  DAG_PAUSED: "It was paused in Airflow.",
};

/** A saved schedule is previewed by its own `path`, since its rate does not count from now. */
function timing({ repeatInterval, timezone }, path = "schedules") {
  const times = h("div", { class: "notice", role: "status" });
  let turn = 0;
  const preview = async () => {
    const mine = ++turn;
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
    if (mine !== turn) return;
    const { repeatInterval: expression, timezone } = values(inputs);
    const line = (time) => h("li", null, moment(time, timezone ?? "UTC"));
    const found = await get(`${path}/preview`, { expression, timezone, count: 5 })
      .then(({ next }) => (next.length ? h("ul", null, next.map(line)) : "It will never fire."))
      .catch((error) => (expression ? error.message : "Write when it should run."));
    if (mine === turn) fill(times, h("strong", null, `Next five times, in ${timezone ?? "UTC"}`), found);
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
      zoneField(timezone),
    ),
    h(
      "datalist",
      { id: "examples" },
      Object.entries(EXAMPLES).map(([value, text]) => h("option", { value }, text)),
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
  const jobs = await allJobs();
  const allowed = jobs.filter((job) => may(feedOf(job.jobParams.jobType)?.privilege));
  if (!allowed.length) throw new Error("Create a job first. A schedule runs one.");
  const parameters = box("live", parametersOf(allowed[0]));
  const onchange = ({ target }) => fill(parameters, parametersOf(allowed[target.selectedIndex]));
  return [
    field("Job", "parent", {
      options: allowed.map((job) => [jobPath(job), jobLabel(job, allowed)]),
      onchange,
    }),
    timing({ repeatInterval: Object.keys(EXAMPLES)[0], timezone: OWN_ZONE }),
    parameters,
  ];
}

const editFields = async (schedule) => [
  timing(schedule, schedulePath(schedule)),
  parametersOf(await get(jobPath(schedule)), schedule.parameters),
];

function pauseOrResume({ batchId, jobId, scheduleId, name, state, blockedBy, backfill }) {
  const moveTo = (state) => () =>
    post(`schedules/${scheduleId}/state`, { state, batchId, jobId }).then(refresh);
  if (state === "PAUSED" || blockedBy === "DAG_PAUSED") return button("Resume", moveTo("ACTIVE"));
  if (!backfill) return button("Pause", moveTo("PAUSED"));
  return asking("Pause", {
    title: `Pause “${name}”?`,
    content: "This also cancels its backfill. A run that has started goes on.",
    work: moveTo("PAUSED"),
  });
}

function controls(schedule) {
  if (schedule.state === "STOPPED" || !schedule.repeatInterval) return null;
  const loss = "It will not fire again.";
  return actions(
    may("updateBatch") && pauseOrResume(schedule),
    may("executeBatch") && (schedule.backfill ? cancelBackfill : startBackfill)(schedule),
    editButton({ noun: "schedule", path: schedulePath(schedule), record: schedule, more: editFields, loss }),
  );
}

function state(one) {
  if (one.blockedBy) return twoLines(badge("Will not run", "warn"), BLOCKERS[one.blockedBy]);
  return one.overdue ? badge("Overdue", "bad") : status(one.state);
}

const COLUMNS = [
  ["Schedule", (one) => twoLines(one.name, one.jobId)],
  [
    "When",
    (one) => (one.repeatInterval ? twoLines(code(one.repeatInterval), one.timezone) : muted("Once")),
    "nowrap",
  ],
  ["State", (one) => [state(one), backfillProgress(one)]],
  [
    "Next run",
    (one) => twoLines(moment(one.nextRunTime), one.lastRunTime && `Last: ${moment(one.lastRunTime)}`),
    "nowrap",
  ],
];

const pace = ({ items }) => (items.some((one) => one.backfill) ? 3 : 10);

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
      note: `Jobs that run at set times. Next and last runs are shown in your time zone, ${OWN_ZONE}.`,
      controls: createButton({
        noun: "schedule",
        path: (job) => `${job}/schedules`,
        more: newFields,
        style: "primary",
      }),
    },
    card(
      { title: "All schedules" },
      pagedTable({
        label: "Schedules",
        path: "schedules",
        columns,
        none,
        pace,
        pageSize: 50,
        inAddress: true,
      }),
    ),
  );
}
