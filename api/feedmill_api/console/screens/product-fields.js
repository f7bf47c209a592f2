// A record's fields, each with who last wrote it, and edited in place.

import { box, fill, h } from "../shared/dom.js";
import { literal, mayEdit, preview } from "../shared/edits.js";
import { moment, NONE, words } from "../shared/format.js";
import { button, form, select } from "../shared/forms.js";
import { actions, badge, card, link, muted, twoLines } from "../shared/parts.js";
import { runHref } from "../shared/place.js";
import { entityOf, keyOf } from "../shared/products.js";
import { feedOf } from "../shared/session.js";
import { table } from "../shared/table.js";

/** One item of /trace: its run, and who sent it when. */
export function writer(write) {
  const what = write.undoOf ? "Undo" : (write.fileName ?? feedOf(write.jobType)?.title ?? write.jobId);
  const who = write.sender ?? write.uploadedBy ?? write.triggeredBy;
  return twoLines([link(runHref(write.runRequestId), what), who && ` by ${who}`], moment(write.writtenAt));
}

/** `writes` are those of one record, newest first. */
export function lastWriter(writes, name, value) {
  const changeIn = (write) => write.fields.find((field) => field.name === name);
  const write = writes.find(changeIn);
  if (!write) return NONE;
  return (changeIn(write).after ?? null) === (value ?? null) ? writer(write) : muted("Outside Feedmill");
}

function input(label, { name, choices, required }, value) {
  const attributes = { "aria-label": label, required };
  if (choices.length)
    return select(
      attributes,
      ["", ...choices].map((one) => [one, words(one)]),
      value,
    );
  const long = /^(description|shopColumns)/.test(name) || /[\r\n]/.test(value);
  return long ? h("textarea", { ...attributes, class: "long" }, value) : h("input", { ...attributes, value });
}

/** A field's value as `shown`, with the controls that edit it in place and release its pin. */
export function editable(entity, record, name, shown) {
  const column = { ...entityOf(entity).columns.find((one) => one.name === name.split(".")[0]), name };
  const [label, pinned] = [labelOf(name), record.pinned?.includes(name)];
  const change = (edit) => preview({ entity, keys: [keyOf(entity, record)], ...edit });
  const named = (text, work) => {
    const control = button(text, work, "quiet");
    control.ariaLabel = `${text} ${label}`;
    return control;
  };
  const edit = () => {
    const control = input(
      label,
      { ...column, required: column.required && !name.includes(".") },
      record[name],
    );
    const work = () => change({ set: { [name]: literal(control.value) } });
    fill(element, form({ submit: "Preview", work, others: button("Cancel", cancel) }, control));
    control.focus();
  };
  const opener = mayEdit() && named("Edit", edit);
  const release = mayEdit() && pinned && named("Release", () => change({ release: [name] }));
  const resting = box(
    "editable",
    box("value", shown),
    actions(pinned && badge("Pinned", "info"), release, opener),
  );
  const cancel = () => {
    fill(element, resting);
    opener.focus();
  };
  const element = box("", resting);
  return element;
}

function labelOf(name) {
  const [field, locale] = name.split(".");
  return locale ? `${words(field)} (${locale})` : words(field);
}

export function fieldsCard(title, entity, record, writes) {
  const { key, columns } = entityOf(entity);
  const translations = (name) =>
    Object.keys(record).filter((one) => one.startsWith(`${name}.`) && record[one]);
  // `addTags` and `removeTags` are never stored, and only a record from a shop's file has shop columns.
  const hidden = [...key, "addTags", "removeTags", !record.shopColumns && "shopColumns"];
  const names = columns.flatMap(({ name }) => (hidden.includes(name) ? [] : [name, ...translations(name)]));
  const shown = [
    ["Field", labelOf, "nowrap fifth"],
    ["Value", (name) => editable(entity, record, name, record[name] ?? NONE), "wide"],
    ["Last written", (name) => lastWriter(writes, name, record[name])],
  ];
  const note =
    record.pinned?.length > 0 && "A person set the pinned fields. Senders' files leave them alone.";
  return card({ title, note }, box("record", table(title, shown, names)));
}
