// Fields for a feed's parameters, from its own JSON schema.

import { words } from "./format.js";
import { field, fields } from "./forms.js";
import { folded } from "./parts.js";
import { remoteFileFields } from "./remote-files.js";

const LABELS = {
  catalogId: "Catalog",
  locationCode: "Location",
  entity: "The table holds",
  onMissing: "Items no longer listed",
};
const CHOICES = {
  upsert: "Add and update",
  create: "Only add",
  update: "Only update",
  delete: "Delete what the file lists",
  sync: "Sync: add, update and delete",
  keep: "Keep the stored value",
  clear: "Clear the stored value",
  auto: "For sweeping changes",
  second: "Always, by a second person",
  xlsx: "Excel workbook",
  csv: "CSV files in a zip",
};
// Where a parameter's choice means something else than the same word above.
const OWN_CHOICES = {
  onMissing: {
    keep: "Keep them",
    deactivate: "Deactivate them",
    zero: "Set their stock to zero",
    delete: "Delete them",
  },
};
const TYPES = { string: "text", integer: "number", number: "number" };

export const choiceText = (value, parameter) =>
  OWN_CHOICES[parameter]?.[value] ?? CHOICES[value] ?? words(value);

function parameterField(name, declared, given, { within, required = [] }) {
  const schema = { ...declared.anyOf?.[0], ...declared };
  // Within a job or a schedule, a blank leaves the choice to the default.
  const value = within ? given : (given ?? schema.default);
  // A channel's formats are plain files, where an export's CSV is a zip.
  const text = schema.enum?.includes("tsv") ? (choice) => choice.toUpperCase() : choiceText;
  const options = schema.enum && [
    ...(within || value == null ? [["", "Default"]] : []),
    ...schema.enum.map((choice) => [choice, text(choice, name)]),
  ];
  const type = TYPES[schema.type] ?? "json";
  return field(LABELS[name] ?? words(name), within ? `${within}.${name}` : name, {
    hint: !options && schema.description?.replaceAll("`", ""),
    ...(options ? { options } : { type, step: type === "number" && "any" }),
    placeholder: !options && typeof schema.default !== "object" && String(schema.default ?? ""),
    required: required.includes(name),
    value,
  });
}

/** Fields for those of `names` that the feed takes. `how.within` names the object that they go in. */
export function parameterFields(feed, names, given = {}, how = {}) {
  const declared = feed.parameters.properties;
  return names
    .filter((name) => name in declared)
    .map((name) => parameterField(name, declared[name], given[name], how));
}

// These belong to one run, or leave no choice.
const HIDDEN = ["dryRun", "validateMode", "email", "userId"];

/** All the parameters that a job or a schedule may keep. */
export function storedParameters(feed, given, within) {
  const names = Object.keys(feed.parameters.properties).filter((name) => !HIDDEN.includes(name));
  return [
    remoteFileFields(feed, given, within),
    folded("Parameters", fields(parameterFields(feed, names, given, { within }))),
  ];
}
