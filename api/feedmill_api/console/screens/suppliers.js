// Each sender: its last file, whether the next is late, and the chain that its files start.

import { every, jobName } from "../shared/api.js";
import { moment, NONE, number } from "../shared/format.js";
import { live } from "../shared/live.js";
import { badge, card, empty, link, muted, page, status, twoLines } from "../shared/parts.js";
import { runHref } from "../shared/place.js";
import { table } from "../shared/table.js";
import { importLink } from "./runs.js";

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

function latestRun({ runRequestId, status: name }) {
  return runRequestId ? link(runHref(runRequestId), status(name)) : muted("None yet");
}

function runsAfter({ after }, chain) {
  if (!after) return muted("It comes first");
  return chain.find((step) => jobName(step) === after)?.name ?? after;
}

const chainColumns = (chain) => [
  ["Chain", (step) => twoLines(step.name, jobName(step)), "third"],
  ["Runs after", (step) => runsAfter(step, chain)],
  ["Latest run", latestRun],
  ["Waiting", (step) => step.waitingFor ?? (step.switchedOff ? badge("Switched off", "warn") : NONE), "third"],
];

const COLUMNS = [
  ["Job", (job) => twoLines(job.name, jobName(job)), "third"],
  ["Last file", lastFile, "nowrap"],
  ["Next file", nextFile, "nowrap"],
  ["Rows", figure("rows"), "number"],
  ["Rejected", figure("rejectedRows", "bad"), "number"],
  ["Protected", figure("protected", "warn"), "number"],
];

function supplierCards(suppliers) {
  if (!suppliers.length) {
    const advice = "Map a supplier's file under Import, or give an import job a sender, and it is listed here.";
    return card({}, empty("No suppliers yet", advice, importLink()));
  }
  return suppliers.map(({ sender, jobs, chain }) =>
    card(
      { title: sender },
      table(`Files of ${sender}`, COLUMNS, jobs),
      chain.length > 0 && table(`Chain of ${sender}`, chainColumns(chain), chain),
    ),
  );
}

export function suppliersScreen() {
  const note = "Each sender's last file. In a protected record, a field kept what someone else had set.";
  return page(
    { title: "Suppliers", note },
    live(
      () => every("suppliers"),
      supplierCards,
      () => 10,
    ),
  );
}
