// GDPR requests, the exports that they made, and the receipts of erasures.

import { execute } from "../shared/api.js";
import { box } from "../shared/dom.js";
import { count, list, moment, words } from "../shared/format.js";
import { asking, field } from "../shared/forms.js";
import { actions, card, empty, link, muted, notice, page, status, twoLines } from "../shared/parts.js";
import { openRun, runHref } from "../shared/place.js";
import { feedOf, may } from "../shared/session.js";
import { pagedTable } from "../shared/table.js";
import { download } from "./run-actions.js";

const PERSON = [
  "Person",
  (one) =>
    twoLines(
      link(runHref(one.runRequestId), one.userId ?? "A guest"),
      one.requestedBy && `Asked by ${one.requestedBy}`,
    ),
];

function file(one) {
  if (one.removedAt) return muted(`Removed ${moment(one.removedAt)}`);
  return may("gdprDownload") && download("Download", one, "downloadUrl");
}

const EXPORTS = [
  PERSON,
  ["Made", (one) => twoLines(moment(one.createdAt), `Kept until ${moment(one.expiresAt)}`), "nowrap"],
  [
    "Downloads",
    ({ downloads }) =>
      twoLines(count(downloads.length, "time"), list([...new Set(downloads.map(({ by }) => by))])),
  ],
  ["File", file, "controls"],
];
const RECEIPTS = [
  PERSON,
  ["Outcome", (one) => twoLines(status(one.status), one.reason)],
  [
    "Basis",
    (one) =>
      one.basis === "request" ? "On request" : `Deleted over ${count(one.retentionDays, "day")} ago`,
  ],
  [
    "Records",
    ({ records }) =>
      Object.entries(records)
        .map(([name, n]) => `${words(name)} ${n}`)
        .join(" · "),
  ],
  ["Verified", (one) => twoLines(moment(one.verifiedAt), one.receiptId)],
];

const personField = () => field("User ID or email", "person", { required: true });

function request(jobType, { person, ...rest }) {
  const who = person && { [person.includes("@") ? "email" : "userId"]: person };
  return execute(feedOf(jobType), { ...who, ...rest }).then(openRun);
}

const exportRequest = () =>
  asking("Export data", {
    title: "Export a person's data",
    content: () => [
      personField(),
      muted("The email is not kept, and each download of the file is recorded."),
    ],
    work: (given) => request("GDPR_EXPORT", given),
  });

// It starts as a dry run, whose screen asks once more.
const erasure = (text, question) =>
  asking(text, {
    title: text,
    submit: "Show who would be erased",
    content: () => [
      question(),
      notice(
        "warn",
        "An erasure cannot be undone",
        "Addresses, cards, lists and consents are deleted, and the account and its orders lose " +
          "the person. Anyone under a legal hold is left alone.",
      ),
    ],
    work: (given) => request("GDPR_DELETE", { ...given, dryRun: true }),
  });

const daysField = () =>
  field("Days since the account was deleted", "retentionDays", { type: "number", min: 0, required: true });

const offer = (title, text, control) => card({ title, note: text }, actions(control));

function records(title, note, path, columns) {
  const none = empty(`No ${title.toLowerCase()} yet`, "They will be listed here after the first request.");
  return card({ title, note }, pagedTable({ label: title, path, columns, none }));
}

export const privacyScreen = () =>
  page(
    { title: "GDPR", note: "Answer requests for access and erasure, and prove that you did." },
    may("executeBatch") &&
      box(
        "columns",
        may("gdprExport") && offer("Access", "One person's account and orders.", exportRequest()),
        may("gdprDelete") && [
          offer("Erasure", "One person, on their request.", erasure("Erase a person", personField)),
          offer(
            "Retention",
            "Everyone who was deleted long ago.",
            erasure("Sweep deleted users", daysField),
          ),
        ],
      ),
    may("gdprExport") && records("Exports", null, "gdpr/exports", EXPORTS),
    may("gdprDelete") &&
      records("Receipts", "They hold no personal data, and never expire.", "gdpr/receipts", RECEIPTS),
  );
