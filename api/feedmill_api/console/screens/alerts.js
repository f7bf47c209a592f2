// Who hears of a tenant's events, by webhook or email, and what was sent to them.

import { post, write } from "../shared/api.js";
import { createButton, editButton } from "../shared/definitions.js";
import { count, moment, OWN_ZONE, words } from "../shared/format.js";
import { button, dialog, field, fields, ticks, zoneField } from "../shared/forms.js";
import { actions, badge, card, empty, page, status, twoLines } from "../shared/parts.js";
import { refresh } from "../shared/place.js";
import { connectionField } from "../shared/remote-files.js";
import { may } from "../shared/session.js";
import { pagedTable } from "../shared/table.js";

const KINDS = {
  failed: "A run fails",
  held: "A run waits for approval",
  late: "A schedule is late",
  rejectedRows: "A run rejects rows",
  digest: "Each day, as a digest",
  completed: "A run completes",
  stopped: "A run is stopped",
};
const DELIVERY_TONES = { DELIVERED: "good", FAILED: "bad", PENDING: "info" };

const pathOf = (alert) => `webhooks/${alert.webhookId}`;
const nameOf = (alert) => alert.name || alert.webhookId;

function alertFields(alert = { events: ["failed", "held", "late"], to: [], digestHour: 7, timezone: OWN_ZONE }) {
  const kinds = [...new Set([...Object.keys(KINDS), ...alert.events])];
  return [
    connectionField("Send through", "connection", ["webhook", "email"], {
      value: alert.connection,
      required: true,
      hint: "A webhook or a mail server that an operator granted.",
    }),
    field("Email to", "to", {
      type: "list",
      value: alert.to.join(", "),
      hint: "Addresses, with commas between them. Leave it blank for a webhook.",
    }),
    ticks("When", "events", kinds.map((kind) => [kind, KINDS[kind] ?? kind]), alert.events),
    fields(
      field("Only this batch", "batchId", { value: alert.batchId, placeholder: "Any batch ID" }),
      field("Only this job", "jobId", { value: alert.jobId, placeholder: "Any job ID" }),
      field("Hour of the digest", "digestHour", { type: "number", min: 0, max: 23, required: true, value: alert.digestHour }),
      zoneField(alert.timezone),
    ),
  ];
}

function lastAttempt({ attempts, nextAttemptAt }) {
  const last = attempts.at(-1);
  const next = nextAttemptAt && `next at ${moment(nextAttemptAt)}`;
  const outcome = last?.error ?? (last?.statusCode && `Answered ${last.statusCode}`);
  return last && twoLines(outcome ?? "Sent", [count(attempts.length, "attempt"), next].filter(Boolean).join(", "));
}

function showDeliveries(alert) {
  const path = `${pathOf(alert)}/deliveries`;
  const again = ({ deliveryId }) =>
    may("updateBatch") && button("Send again", () => post(`${path}/${deliveryId}/retry`).then(found.reload));
  const found = pagedTable({
    label: "Deliveries",
    path,
    columns: [
      ["Event", (one) => twoLines(one.event.type, moment(one.createdAt))],
      ["Status", (one) => [badge(words(one.status), DELIVERY_TONES[one.status]), lastAttempt(one)]],
      ["Actions", again, "controls"],
    ],
    none: empty("Nothing has been sent yet"),
    pace: () => 2,
  });
  dialog(`Deliveries of “${nameOf(alert)}”`, () => found);
}

function controls(alert) {
  const path = pathOf(alert);
  const active = alert.status === "ACTIVE";
  const toggle = () => write("PATCH", path, { status: active ? "INACTIVE" : "ACTIVE" }).then(refresh);
  const test = () => post(`${path}/test`).then(() => may("viewBatchHistory") && showDeliveries(alert));
  const record = { name: nameOf(alert) };
  return actions(
    may("updateBatch") && active && button("Send a test", test),
    may("viewBatchHistory") && button("Deliveries", () => showDeliveries(alert)),
    may("updateBatch") && button(active ? "Switch off" : "Switch on", toggle),
    editButton({ noun: "alert", path, record, more: alertFields, loss: "Nothing more is sent to it." }),
  );
}

const scope = ({ batchId, jobId }) => [batchId, jobId].filter(Boolean).join(" / ");

const COLUMNS = [
  ["Alert", (alert) => twoLines(nameOf(alert), alert.to.join(", ") || `Webhook ${alert.connection}`)],
  ["When", (alert) => twoLines(alert.events.join(", "), scope(alert))],
  ["Status", (alert) => status(alert.status)],
  ["Actions", controls, "controls"],
];

export function alertsScreen() {
  const none = empty("No alerts yet", "Hear by email or webhook when a feed fails, waits or is late.");
  const create = { noun: "alert", id: "webhookId", path: () => "webhooks", more: alertFields };
  return page(
    {
      title: "Alerts",
      note: "Emails and signed webhooks about your runs and schedules.",
      controls: createButton({ ...create, style: "primary" }),
    },
    card({ title: "All alerts" }, pagedTable({ label: "Alerts", path: "webhooks", columns: COLUMNS, none })),
  );
}
