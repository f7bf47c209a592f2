// API keys: tokens for other programs, each of which can be revoked.

import { jobName, post } from "../shared/api.js";
import { deleteButton } from "../shared/definitions.js";
import { box, h } from "../shared/dom.js";
import { instant, moment } from "../shared/format.js";
import { asking, button, copyField, dialog, field, fields, ticks } from "../shared/forms.js";
import { actions, card, empty, folded, muted, notice, page, status, twoLines } from "../shared/parts.js";
import { refresh } from "../shared/place.js";
import { may, session } from "../shared/session.js";
import { pagedTable } from "../shared/table.js";
import { allJobs, jobLabel } from "./jobs.js";

const PRIVILEGES = {
  uploadBatchFile: "Upload files",
  executeBatch: "Start and stop runs",
  viewBatchHistory: "Read runs",
  approveBatch: "Approve runs",
  viewRecords: "Read records",
  viewBatchUpload: "Read uploads",
  viewBatch: "Read jobs and settings",
  createBatch: "Create jobs and settings",
  updateBatch: "Change jobs and settings",
  deleteBatch: "Delete jobs and settings",
  gdprExport: "Export a person's data",
  gdprDownload: "Download a person's data",
  gdprDelete: "Erase people",
};
const TO_IMPORT = ["uploadBatchFile", "executeBatch", "viewBatchHistory"];

async function keyFields() {
  const jobs = await allJobs();
  const own = Object.entries(PRIVILEGES).filter(([privilege]) => may(privilege));
  const choices = jobs.map((job) => [jobName(job), jobLabel(job, jobs)]);
  const limit = "It can then only run and follow those jobs, with their saved parameters.";
  return [
    fields(
      field("Name", "name", { required: true, maxlength: 100, hint: "Its runs carry this name." }),
      field("Last day", "lastDay", { type: "date", hint: "Leave it blank for a key that does not expire." }),
    ),
    ticks("It may", "privileges", own, TO_IMPORT),
    folded("Limit it to jobs", box("stack", muted(limit), ticks("Jobs", "jobs", choices, []))),
  ];
}

function showToken({ name, token }) {
  dialog(`The key “${name}”`, (close) => [
    notice("warn", "Copy the token now", "It cannot be shown again. Send it as a bearer token."),
    copyField("Token", token),
    actions(
      // Browsers offer the clipboard only to HTTPS and localhost.
      navigator.clipboard && button("Copy", () => navigator.clipboard.writeText(token)),
      h("button", { type: "button", class: "primary", onclick: close }, "Done"),
    ),
  ]);
}

async function create({ lastDay, jobs, ...given }) {
  const limits = { expiresAt: instant(lastDay, "23:59:59"), jobs: jobs?.length ? jobs : null };
  const key = await post("keys", { ...given, ...limits });
  refresh();
  showToken(key);
}

function revoke({ keyId, name, status }) {
  const loss = "Its next request fails, and this cannot be undone. Runs that it started go on.";
  return status !== "REVOKED" && deleteButton("Revoke", `keys/${keyId}`, `Revoke the key “${name}”?`, loss);
}

const allowed = ({ privileges, jobs }) =>
  twoLines(privileges.map((one) => PRIVILEGES[one] ?? one).join(", "), jobs && `Only ${jobs.join(", ")}`);

function ending(key) {
  if (key.revokedAt) return `By ${key.revokedBy}, ${moment(key.revokedAt)}`;
  if (key.status === "SUSPENDED") return "Its maker no longer has access";
  return key.expiresAt && `Until ${moment(key.expiresAt)}`;
}

const COLUMNS = [
  ["Key", (key) => twoLines(key.name, `Made by ${key.createdBy}`)],
  ["May", allowed, "third"],
  ["Status", (key) => twoLines(status(key.status), ending(key))],
  ["Last used", (key) => (key.lastUsedAt ? moment(key.lastUsedAt) : muted("Never")), "nowrap"],
];

export function keysScreen() {
  const columns = [...COLUMNS, may("deleteBatch") && ["Actions", revoke, "controls"]];
  const none = empty("No keys yet", "A key lets a program, such as your ERP, call Feedmill.");
  const asked = { title: "New key", submit: "Create key", style: "primary", content: keyFields, work: create };
  return page(
    {
      title: "API keys",
      note: `Tokens for programs that work with ${session.tenant}. A key never has more privileges than its maker.`,
      controls: may("createBatch") && asking("New key", asked),
    },
    card({ title: "All keys" }, pagedTable({ label: "Keys", path: "keys", columns, none, pageSize: 20 })),
  );
}
