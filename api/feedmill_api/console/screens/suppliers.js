// Each sender: its last file, whether the next is late, and the chain that its files start.

import { every } from "../shared/api.js";
import { box, h } from "../shared/dom.js";
import { moment, NONE, number } from "../shared/format.js";
import { live } from "../shared/live.js";
import { badge, card, empty, link, muted, page, status, twoLines } from "../shared/parts.js";
import { href, runHref } from "../shared/place.js";
import { may } from "../shared/session.js";
import { table } from "../shared/table.js";

function lastFile({ lastFile: file }) {
  if (!file) return muted("None yet");
  const name = link(runHref(file.runRequestId), file.name);
  return [twoLines(name, moment(file.receivedAt)), file.status !== "COMPLETED" && status(file.status)];
}

function nextFile({ late, nextFileDueAt }) {
  if (!nextFileDueAt) return muted("Not known");
  return twoLines(late ? badge("Late", "bad") : badge("On time", "good"), `Due by ${moment(nextFileDueAt)}`);
}

/** A count of the last file's, which stands out unless it is zero. */
function figure(name, tone) {
  return ({ lastFile: file }) => {
    if (!file) return NONE;
    return tone && file[name] ? badge(number(file[name]), tone) : number(file[name]);
  };
}

function stepState(step) {
  if (step.switchedOff) return badge(step.waitingFor ? "Off, with a run waiting" : "Off", "warn");
  return [step.status ? status(step.status) : muted("No run yet"), step.waitingFor && muted(step.waitingFor)];
}

function chain(job) {
  if (job.chain.length < 2) return muted("None");
  const item = (step, at) => {
    const previous = job.chain[at - 1];
    // Where the chain branches, the step above is not the one that this follows.
    const branches = previous && step.after !== `${previous.batchId}/${previous.jobId}`;
    const name = step.runRequestId ? link(runHref(step.runRequestId), step.name) : step.name;
    return h("li", null, box("actions", name, branches && muted(`after ${step.after}`), stepState(step)));
  };
  return h("ol", { class: "timeline" }, job.chain.map(item));
}

const COLUMNS = [
  ["Job", (job) => twoLines(job.name, job.jobId)],
  ["Last file", lastFile],
  ["Next file", nextFile, "nowrap"],
  ["Rows", figure("rows"), "number"],
  ["Rejected", figure("rejectedRows", "bad"), "number"],
  ["Protected", figure("protected", "warn"), "number"],
  ["Chain", chain, "third"],
];

function supplierCards(suppliers) {
  if (!suppliers.length) {
    const advice = "Give an import job or a profile a sender, and it is listed here.";
    return card({}, empty("No suppliers yet", advice, may("viewBatch") && link(href("jobs"), "Open jobs", "button")));
  }
  return suppliers.map(({ sender, jobs }) => card({ title: sender }, table(`Files of ${sender}`, COLUMNS, jobs)));
}

export function suppliersScreen() {
  const note = "Each sender's last file. Protected records kept a value of another sender's, or of a person's.";
  return page(
    { title: "Suppliers", note },
    live(
      () => every("suppliers"),
      supplierCards,
      () => 10,
    ),
  );
}
