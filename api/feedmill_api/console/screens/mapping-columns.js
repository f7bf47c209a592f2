// Each of the file's columns beside its samples, with the field that it fills.

import { box, h } from "../shared/dom.js";
import { idFrom } from "../shared/format.js";
import { button, tick } from "../shared/forms.js";
import { actions, card, muted } from "../shared/parts.js";
import { fold } from "./mapping-draft.js";
import { splitTarget, targetGroups, targetLabel } from "./mapping-rules.js";

const SAMPLES = 3;
// Choices that are no field. A field's name has no colon.
const [IGNORE, SIZE, BY_GTIN, BY_ATTRIBUTE] = [":ignore", ":size", ":gtin", ":attribute"];
const WITH_ATTRIBUTES = ["products", "skus"];
const ATTRIBUTE = /^(\w+\.attr\.)(.*)$/;

/** The fields to choose from, as groups of options. Any attribute is the choice `products.attr.` */
export function fieldOptions(draft) {
  const hasAttributes = draft.feed.entities.some(({ name }) => name === "productAttributes");
  return targetGroups(draft.feed.entities).map(([title, targets]) => {
    const { entity } = splitTarget(targets[0] ?? "");
    const options = targets.map((target) => [target, targetLabel(target)]);
    if (hasAttributes && WITH_ATTRIBUTES.includes(entity))
      options.push([`${entity}.attr.`, `${title}: an attribute`]);
    return [title, options];
  });
}

export const choiceOf = (target) => ATTRIBUTE.exec(target)?.[1] ?? target;

/** A select with groups. It also offers its present value, such as a translation that a saved mapping fills. */
export function groupedSelect(attributes, groups, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  const listed = groups.some(([, options]) => options.some(([value]) => value === chosen));
  const group = ([label, options]) =>
    options.length > 0 && (label ? h("optgroup", { label }, options.map(option)) : options.map(option));
  return h("select", attributes, !listed && option([chosen, targetLabel(chosen)]), groups.map(group));
}

const isAttribute = (target) => ATTRIBUTE.test(target);

/** The finer settings of one entry. `label` tells its controls from those of other entries. */
export function entryOptions(draft, entry, label) {
  const { rule, target } = entry;
  const code = (value, set) => {
    const oninput = (event) => {
      set(event.target.value.trim());
      draft.changed();
    };
    return h("input", {
      value,
      oninput,
      required: true,
      "aria-label": `Attribute code for ${label}`,
      placeholder: "Attribute code",
    });
  };
  const toggle = (text, name, on) => {
    const onchange = (event) => {
      rule[name] = event.target.checked ? on : null;
      draft.changed();
    };
    return tick(text, { checked: Boolean(rule[name]), onchange, "aria-label": `${text}: ${label}` });
  };
  const [, prefix, attribute] = ATTRIBUTE.exec(target) ?? [];
  const { entity, name } = splitTarget(target);
  const isKey = !entity || draft.feed.entities.find((each) => each.name === entity).key.includes(name);
  return [
    prefix && code(attribute, (text) => (entry.target = prefix + text)),
    rule.match?.startsWith("attr.") && code(rule.match.slice(5), (text) => (rule.match = `attr.${text}`)),
    target === "products.categoryCode" && toggle("Names, not codes", "path", ">"),
    !isKey && toggle("Only when creating", "createOnly", true),
  ];
}

const unused = (names, name) => (names.map(fold).includes(fold(name)) ? unused(names, `${name} 2`) : name);
const without = (names = [], header) => names.filter((name) => fold(name) !== fold(header));
const includes = (names = [], header) => without(names, header).length < names.length;

function choose(draft, header, entry, choice) {
  const { settings, headers } = draft;
  const sizes = without(settings.unpivot?.columns, header).concat(choice === SIZE ? [header] : []);
  const made = settings.unpivot ?? { name: unused(headers, "Size"), value: unused(headers, "Quantity") };
  settings.unpivot = sizes.length ? { ...made, columns: sizes } : null;
  settings.ignore = without(settings.ignore, header).concat(choice === IGNORE ? [header] : []);
  draft.remove(entry);
  const match = { [BY_GTIN]: "gtin", [BY_ATTRIBUTE]: `attr.${idFrom(header)}` }[choice];
  if (match) draft.aim({ rule: { column: [header], match } }, "skuId");
  else if (choice && !choice.startsWith(":"))
    draft.aim({ rule: { column: [header] } }, isAttribute(choice) ? choice + idFrom(header) : choice);
}

/** What the first rows give for an entry, where that is more than their own cells. */
function entryResults(draft, entry) {
  const found = resultsOf(draft, entry).filter(({ value, problem }) => value != null || problem);
  const { row, problem } = found.find((each) => each.problem) ?? {};
  const good = found.filter((each) => !each.problem).map(({ value }) => value);
  const changes = entry.rule.match || entry.rule.scale || entry.rule.values;
  return [
    changes && good.length > 0 && box("result", `→ ${[...new Set(good)].slice(0, SAMPLES).join(" · ")}`),
    problem && box("problem warn", `Row ${row}: ${problem}`),
  ];
}

/** An entry's value in each previewed row, with the cells that it came from. */
export function resultsOf(draft, { target }) {
  const { entity, name } = splitTarget(target);
  const isIt = (value) => value.field === name && (!entity || value.entity === entity);
  return (draft.sheet?.preview ?? []).flatMap(({ row, values }) => {
    const found = values.find(isIt);
    return found ? [{ row, ...found }] : [];
  });
}

function samplesOf(draft, header) {
  const { sheet, headers, settings } = draft;
  const { name, value, columns = [] } = settings.unpivot ?? {};
  if (header === name) return columns;
  const sources = header === value ? columns.map(fold) : [fold(header)];
  const places = sheet.columns.flatMap((column, at) => (sources.includes(fold(column.header)) ? [at] : []));
  return headers.length ? sheet.firstRows.flatMap((row) => places.map((at) => row[at])) : [];
}

function fieldChoosers(draft, header, { redraw, showing }) {
  const { settings } = draft;
  const isMade = [settings.unpivot?.name, settings.unpivot?.value].includes(header);
  const entries = draft.entries.filter(({ rule }) => rule.column && fold(rule.column[0]) === fold(header));
  const groups = fieldOptions(draft);
  const findsSkus = groups[0][1].some(([target]) => target === "skuId");
  const finders = [
    [BY_GTIN, "Find the SKU by this EAN"],
    [BY_ATTRIBUTE, "Find the SKU by an attribute"],
  ];
  if (findsSkus) groups[0][1].splice(2, 0, ...finders);
  const own = [
    [IGNORE, "Ignore"],
    [SIZE, "One of several size columns"],
  ];
  const chooser = (entry, at) => {
    const label = at ? `${header}, field ${at + 1}` : header;
    const fallback = includes(settings.ignore, header)
      ? IGNORE
      : includes(settings.unpivot?.columns, header) && SIZE;
    const match =
      entry?.target === "skuId" && entry.rule.match && (entry.rule.match === "gtin" ? BY_GTIN : BY_ATTRIBUTE);
    const onchange = ({ target }) => {
      choose(draft, header, entry, target.value);
      redraw();
    };
    const none = ["", at ? "No further field" : "Not mapped"];
    const select = groupedSelect(
      { "aria-label": label, "data-key": `column ${label}`, onchange },
      [[null, [none, ...(at || isMade ? [] : own)]], ...groups],
      entry ? match || choiceOf(entry.target) : fallback || "",
    );
    return [
      actions(select, entry && entryOptions(draft, entry, label)),
      entry && showing(() => entryResults(draft, entry)),
    ];
  };
  if (!entries.length) return chooser(null, 0);
  const another = ({ target }) => {
    const [added] = chooser(null, entries.length);
    target.replaceWith(added);
    added.firstChild.focus();
  };
  const choosers = entries.map(chooser);
  const attributes = {
    type: "button",
    class: "quiet small",
    onclick: another,
    "aria-label": `Another field for ${header}`,
  };
  return [choosers, h("button", attributes, "+ Another field")];
}

/** For a shop's format: which of its columns a header is. */
function shopChooser(draft, header, { redraw }) {
  const { settings, shop } = draft;
  const renamed = settings.headers?.[header];
  const { mapsTo } = draft.sheet.columns.find((column) => column.header === header);
  const onchange = ({ target: { value } }) => {
    settings.ignore = without(settings.ignore, header).concat(value === IGNORE ? [header] : []);
    // A saved profile keeps every header that it had, so one that is no longer renamed maps to itself.
    if (renamed || (value && value !== IGNORE))
      settings.headers = { ...settings.headers, [header]: value && value !== IGNORE ? value : header };
    redraw();
  };
  const isRenamed = renamed && renamed !== header;
  const plain = mapsTo.length && !isRenamed ? `As ${shop.name} means it` : "Not mapped";
  const names = [...new Set([...shop.columns, ...(isRenamed ? [renamed] : [])])];
  const groups = [
    [
      null,
      [
        ["", plain],
        [IGNORE, "Ignore"],
      ],
    ],
    [`Columns of ${shop.name}`, names.map((name) => [name, name])],
  ];
  const chosen = includes(settings.ignore, header) ? IGNORE : isRenamed ? renamed : "";
  return actions(
    groupedSelect({ "aria-label": header, "data-key": `column ${header}`, onchange }, groups, chosen),
  );
}

/** The headers that nothing reads, of which each import would warn. */
function leftOut(draft) {
  const used = [...draft.usedColumns, ...(draft.settings.ignore ?? [])];
  const readElsewhere = draft.shop || draft.rules.others.length;
  const open = draft.sheet.columns.filter(
    ({ header, mapsTo }) => header && !(readElsewhere && mapsTo.length),
  );
  return open.map(({ header }) => header).filter((header) => !includes(used, header));
}

/** All the columns that rules and formulas can name, with the two that size columns turn into. */
export function columnNames({ headers, settings: { unpivot } }) {
  return [...new Set([...headers, ...(unpivot ? [unpivot.name, unpivot.value] : [])])];
}

export function columnsCard(draft, view) {
  const row = (header) => {
    const samples = [...new Set(samplesOf(draft, header).filter((text) => text?.trim()))].slice(0, SAMPLES);
    const isMade = !draft.headers.includes(header);
    const note = () => includes(draft.formulaColumns, header) && muted("Used in a formula");
    return h(
      "li",
      null,
      box(
        "",
        h("strong", null, header),
        isMade && box("muted small", "From the size columns: a row for each filled cell"),
      ),
      box("samples muted", samples.length ? samples.map((text) => box("", text)) : "Empty in the first rows"),
      box("choosers", (draft.shop ? shopChooser : fieldChoosers)(draft, header, view), view.showing(note)),
    );
  };
  const ignoreRest = () => {
    draft.settings.ignore = [...(draft.settings.ignore ?? []), ...leftOut(draft)];
    view.redraw();
  };
  return card(
    {
      title: "Columns",
      note: "Choose what each one fills. Every import warns of a column that is neither used nor ignored.",
      controls: button("Ignore the unused ones", ignoreRest),
    },
    h("ul", { class: "mapped-columns" }, columnNames(draft).map(row)),
  );
}
