// Fields, forms, buttons that wait for their work, and dialogs.

import { box, fill, h } from "./dom.js";
import { actions, failure } from "./parts.js";

let fieldCount = 0;

/** `options` are pairs of a value and its text. */
export function select(attributes, options, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === String(chosen ?? "") }, text);
  return h("select", attributes, options.map(option));
}

const asText = (value) => (value && typeof value === "object" ? JSON.stringify(value) : value);

/** A labelled control: a select if it has `options`, a text area for `json` or `lines`, else an input. */
export function field(label, name, { hint, options, value, ...rest } = {}) {
  const id = `field-${++fieldCount}`;
  const attributes = { id, name, "aria-describedby": hint && `${id}-hint`, ...rest };
  let control;
  if (options) control = select(attributes, options, value);
  else if (["json", "lines"].includes(rest.type)) control = h("textarea", attributes, asText(value));
  else control = h("input", { value, autocomplete: "off", ...attributes });
  const note = hint && h("small", { id: `${id}-hint`, class: "muted" }, hint);
  return box("field", h("label", { for: id }, label), control, note);
}

/** What a field with `list: id` suggests. */
export const suggestions = (id, texts) => h("datalist", { id }, texts.map((value) => h("option", { value })));

export const zoneField = (value, hint) => [
  field("Time zone", "timezone", { value, hint, required: true, list: "zones" }),
  suggestions("zones", Intl.supportedValuesOf("timeZone")),
];

export const copyField = (label, value, hint) =>
  field(label, null, { value, hint, readonly: true, onfocus: ({ target }) => target.select() });

export const fields = (...children) => box("fields", children);

export const tick = (label, attributes) =>
  h("label", { class: "tick" }, h("input", { type: "checkbox", ...attributes }), label);

/** A checkbox for each pair of a value and its text. Together they give a list. */
export function ticks(legend, name, choices, chosen) {
  const one = ([value, text]) => tick(text, { name, value, checked: chosen.includes(value) });
  return h("fieldset", null, h("legend", null, legend), box("ticks", choices.map(one)));
}

function valueOf(control) {
  const [type, text] = [control.getAttribute("type"), control.value.trim()];
  if (type === "checkbox") return control.checked;
  if (type === "password") return control.value || null;
  if (type === "list") return text.split(/[\s,;]+/).filter(Boolean);
  if (text === "") return null;
  if (type === "number") return Number(text);
  // Only a list or an object is written as JSON, so that a word needs no quotes.
  if (type !== "json" || !/^[[{]/.test(text)) return text;
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${control.labels[0].textContent}: This is not valid JSON`);
  }
}

/**
 * What the named controls in an element hold. A blank is null, and `a.b` is `b` within `a`.
 * Checkboxes that have a `value` give the list of those that are ticked.
 */
export function values(element) {
  const found = {};
  for (const control of element.querySelectorAll("[name]")) {
    const [outer, inner] = control.name.split(".");
    if (control.matches("[type=checkbox][value]")) {
      found[outer] = [...(found[outer] ?? []), ...(control.checked ? [control.value] : [])];
    } else if (inner) (found[outer] ??= {})[inner] = valueOf(control);
    else found[outer] = valueOf(control);
  }
  return found;
}

/** Do a control's work, once however often it is pressed meanwhile. */
async function busy(control, work, onError) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  try {
    await work();
  } catch (error) {
    onError(error);
  } finally {
    control.ariaDisabled = null;
  }
}

export function button(text, work, style) {
  const explain = (error) => dialog("That did not work", () => [failure(error)]);
  const onclick = () => busy(control, work, explain);
  const control = h("button", { type: "button", class: style, onclick }, text);
  return control;
}

export const isGroup = (value) => value && typeof value === "object" && !Array.isArray(value);

/** Those of a form's values that differ from what it held at first. */
export function changed(given, before) {
  const entries = Object.entries(given).flatMap(([name, value]) => {
    if (JSON.stringify(value) === JSON.stringify(before[name])) return [];
    // The server merges one level deep, so a parameter that is an object is sent whole.
    const differs = ([inner, one]) => JSON.stringify(one) !== JSON.stringify(before[name]?.[inner]);
    const group = isGroup(value);
    return [[name, group ? Object.fromEntries(Object.entries(value).filter(differs)) : value]];
  });
  return Object.fromEntries(entries);
}

/** A form that hands its values to `work`, and shows what goes wrong beside its buttons. */
export function form({ submit, style = "primary", work, others }, ...content) {
  const errors = box("live");
  const control = h("button", { class: style }, submit);
  const onsubmit = (event) => {
    event.preventDefault();
    fill(errors);
    busy(
      control,
      () => work(values(element)),
      (error) => fill(errors, failure(error)),
    );
  };
  const element = h("form", { class: "stack", onsubmit }, content, errors, actions(control, others));
  return element;
}

/** `content` is given the function that closes the dialog. */
export function dialog(title, content) {
  const close = () => element.close();
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() });
  const cross = h("button", { class: "quiet", "aria-label": "Close", onclick: close }, "✕");
  fill(element, box("stack", box("heading", h("h2", null, title), cross), content(close)));
  document.body.append(element);
  element.showModal();
  element.querySelector("input:not([readonly]), select")?.focus();
}

/** A button that first says what it will do, or asks for more, in a dialog. `content` is a text or a function. */
export function asking(text, { title, content, work, style, ...options }) {
  const open = async () => {
    const inside = typeof content === "string" ? h("p", null, content) : await content();
    dialog(title, (close) => {
      const others = [options.others?.(), h("button", { type: "button", onclick: close }, "Cancel")];
      const done = (given) => work(given).then(close);
      const submit = { submit: options.submit ?? text, style: options.danger ? "danger" : "primary" };
      return form({ ...submit, others, work: done }, inside);
    });
  };
  return button(text, open, style);
}
