// The fields for a job's or a schedule's `fetchFrom` and `deliverTo`, and the test that lists remote files.

import { every, post } from "./api.js";
import { box, fill, h } from "./dom.js";
import { count, moment, NONE, size } from "./format.js";
import { button, field, fields, tick } from "./forms.js";
import { actions, failure, notice } from "./parts.js";
import { filled } from "./place.js";
import { table } from "./table.js";

const PICKS = [
  ["oldest", "Each new file, oldest first"],
  ["newest", "Only the newest file"],
];
const FILES = [
  ["File", (file) => file.path],
  ["Size", (file) => (file.size == null ? NONE : size(file.size)), "number"],
  ["Changed", (file) => moment(file.modified), "nowrap"],
];
const MOST_SHOWN = 10;

/** A text field that suggests the connections with one of these uses. Not all that work can be listed. */
export function connectionField(label, name, uses, attributes) {
  const choices = h("datalist", { id: `connections-${uses.join("-")}` });
  const suits = (choice) => choice.uses.some((use) => uses.includes(use));
  const option = (choice) => h("option", { value: choice.connection }, choice.uses.join(", "));
  every("connections").then(
    (found) => fill(choices, found.filter(suits).map(option)),
    () => fill(choices),
  );
  return [field(label, name, { list: choices.id, ...attributes }), choices];
}

function matches({ pattern, total, files }, delivers) {
  if (!total && !delivers) return notice("warn", "Connected, but nothing matches", `No file matches “${pattern}”.`);
  const title = delivers ? `The folder holds ${count(total, "file")}` : `Found ${count(total, "file")}`;
  return [
    notice("good", `Connected. ${title}.`, total > MOST_SHOWN && "These are the newest."),
    total > 0 && table("Matching files", FILES, files.slice(0, MOST_SHOWN)),
  ];
}

/** A Test button, with its result below. `asked` gives an object with `fetchFrom` or `deliverTo`. */
export function transferTest(asked) {
  const result = box("live");
  const test = async () => {
    fill(result, notice("info", "Connecting…"));
    try {
      const body = asked();
      fill(result, matches(await post("connections/test", body), body.deliverTo));
    } catch (error) {
      fill(result, failure(error));
    }
    result.lastElementChild.scrollIntoView({ block: "nearest" });
  };
  return [actions(button("Test", test)), result];
}

const part = (name, attributes) => ({ "data-part": name, ...attributes });

const fetchFields = (given) => [
  fields(
    field("Files", null, part("pattern", { value: given.pattern, hint: "Such as stock/*.csv or stock-{date}.xml." })),
    field("Take", null, part("pick", { options: PICKS, value: given.pick })),
    field("Unchanged for, in seconds", null, {
      ...part("settleSeconds", { type: "number", min: 0, max: 3600, step: "any", placeholder: 30 }),
      value: given.settleSeconds,
      hint: "So that no file is read half written.",
    }),
  ),
  tick("Fail when there is no new file", part("required", { checked: given.required })),
  tick("Take the newest file even if it was imported", part("again", { checked: given.again })),
];

const deliveryFields = (given) =>
  field("Path", null, {
    ...part("path", { value: given.path }),
    hint: "Such as exports/catalog-{date}.xlsx. A blank, or a folder and /, keeps the export's own name.",
  });

const TRANSFERS = {
  fetchFrom: { label: "Fetch from", details: fetchFields },
  deliverTo: { label: "Deliver to", details: deliveryFields },
};

function transferOf({ direction, privilege, parameters }) {
  if (direction === "export") return !privilege && "deliverTo";
  return direction === "import" && "fileUrl" in parameters.properties && "fetchFrom";
}

function partValue({ type, checked, value }) {
  if (type === "checkbox") return checked || null;
  return type === "number" && value ? Number(value) : value.trim();
}

/** `within` is `jobParams` for a job and `parameters` for a schedule. */
export function remoteFileFields(feed, given, within) {
  const name = transferOf(feed);
  if (!name) return null;
  const stored = given?.[name];
  // The form reads this one control, so that the object is saved whole, and only if it was changed.
  const saved = h("textarea", { type: "json", name: `${within}.${name}`, hidden: true });
  saved.value = stored ? JSON.stringify(stored) : "";
  const read = () => {
    const parts = [...group.querySelectorAll("[data-part]")];
    return filled(Object.fromEntries(parts.map((control) => [control.dataset.part, partValue(control)])));
  };
  const details = box(
    "stack",
    TRANSFERS[name].details(stored ?? {}),
    transferTest(() => ({ [name]: read() })),
  );
  details.hidden = !stored;
  const oninput = () => {
    details.hidden = !read().connection;
    saved.value = details.hidden ? "" : JSON.stringify(read());
  };
  const source = part("connection", {
    value: stored?.connection,
    placeholder: within === "jobParams" ? "Nowhere" : "As the job says",
    hint: "One of your sources, or a connection that an operator granted.",
  });
  const chooser = connectionField(TRANSFERS[name].label, null, ["files"], source);
  const group = h("div", { class: "stack", oninput }, chooser, details, saved);
  return group;
}
