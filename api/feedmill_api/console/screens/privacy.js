// GDPR requests, the exports that they made, and the receipts of erasures.

import { execute } from "../shared/api.js";
import { box, fill, h } from "../shared/dom.js";
import { count, list, moment, words } from "../shared/format.js";
import { asking, field, fields, values } from "../shared/forms.js";
import { actions, badge, card, empty, link, muted, notice, page, status, twoLines } from "../shared/parts.js";
import { filled, keepQuery, openRun, runHref } from "../shared/place.js";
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

function outcome({ status: name, reason, guestRecordsLeft: left }) {
  if (name !== "ERASED" || !left) return twoLines(status(name), reason);
  const why = `${count(left, "guest record")} left: another user has the same email`;
  return twoLines(badge("Erased in part", "warn"), why);
}

const OUTCOMES = [
  ["", "Any"],
  ["ERASED", "Erased"],
  ["STARTED", "Started"],
  ["FAILED", "Failed"],
  ["HELD", "Legal hold"],
  ["RESTORED", "Restored"],
];
const RECEIPTS = [
  PERSON,
  ["Outcome", outcome],
  [
    "Basis",
    (one) => (one.basis === "request" ? "On request" : `Deleted over ${count(one.retentionDays, "day")} ago`),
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

const personField = () =>
  field("User ID or email", "person", { required: true, hint: "A name finds nobody." });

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

function exportsCard() {
  const none = empty("No exports yet", "They will be listed here after the first request.");
  return card(
    { title: "Exports" },
    pagedTable({ label: "Exports", path: "gdpr/exports", columns: EXPORTS, none }),
  );
}

function receiptsCard({ search, status }) {
  const receipts = (query) => {
    const none = Object.keys(filled(query)).length
      ? empty("No receipt matches", "Search by a whole ID. A receipt holds no name or email.")
      : empty("No receipts yet", "They will be listed here after the first erasure.");
    return pagedTable({ label: "Receipts", path: "gdpr/receipts", query, columns: RECEIPTS, none });
  };
  const found = box("live", receipts({ search, status }));
  const onchange = () => {
    keepQuery(values(filters));
    fill(found, receipts(values(filters)));
  };
  const filters = h(
    "div",
    { role: "search", onchange },
    fields(
      field("User, run or receipt ID", "search", { type: "search", value: search }),
      field("Outcome", "status", { options: OUTCOMES, value: status }),
    ),
  );
  return card({ title: "Receipts", note: "They hold no personal data, and never expire." }, filters, found);
}

export const privacyScreen = ({ query }) =>
  page(
    { title: "GDPR", note: "Answer requests for access and erasure, and prove that you did." },
    may("executeBatch") &&
      box(
        "columns",
        may("gdprExport") && offer("Access", "One person's account and orders.", exportRequest()),
        may("gdprDelete") && [
          offer("Erasure", "One person, on their request.", erasure("Erase a person", personField)),
          offer("Retention", "Everyone who was deleted long ago.", erasure("Sweep deleted users", daysField)),
        ],
      ),
    may("gdprDelete") && receiptsCard(query),
    may("gdprExport") && exportsCard(),
  );
