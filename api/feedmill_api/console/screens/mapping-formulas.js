// Fields that a formula gives, and the rows to skip, each with its results on the file's first rows.

import { box, h } from "../shared/dom.js";
import { literal } from "../shared/edits.js";
import { NONE } from "../shared/format.js";
import { button, field, select } from "../shared/forms.js";
import { actions, card, code, folded, muted } from "../shared/parts.js";
import { table } from "../shared/table.js";
import {
  choiceOf,
  columnNames,
  entryOptions,
  fieldOptions,
  groupedSelect,
  resultsOf,
} from "./mapping-columns.js";
import { fold, namedColumns } from "./mapping-draft.js";
import { targetLabel } from "./mapping-rules.js";

const SHOWN_ROWS = 5;
const EXAMPLES = [
  ["[Cost] / [Pack] * 1.8", "the cost of one piece, with a markup"],
  ["CEILING([Cost] * 1.8, 1) - 0.01", "a price that ends in .99"],
  ['"ACME-" & [Art. no]', "a prefix"],
  ['IF([State] = "sold out", 0, [Qty])', "a choice"],
  ['"Acme"', "the same text in every row"],
];

const problem = (text) => h("div", { class: "problem bad", role: "status" }, text);

/** A formula's input, and a list that types a column's name at the cursor. */
function formulaInput(draft, label, value, onText) {
  const oninput = () => {
    onText(input.value.trim());
    draft.changed();
  };
  // Enter would save the mapping.
  const onkeydown = (event) => event.key === "Enter" && event.preventDefault();
  const attributes = {
    value,
    oninput,
    onkeydown,
    class: "formula",
    spellcheck: "false",
    autocapitalize: "off",
  };
  const labelled = field(label, null, attributes);
  const input = labelled.querySelector("input");
  const onchange = ({ target }) => {
    input.setRangeText(`[${target.value}]`, input.selectionStart, input.selectionEnd, "end");
    target.value = "";
    input.focus();
    oninput();
  };
  const columns = [["", "Insert a column…"], ...columnNames(draft).map((name) => [name, name])];
  return box(
    "formula-line",
    labelled,
    select({ "aria-label": `Insert a column: ${label}`, onchange }, columns),
  );
}

function mistakeIn(draft, formula) {
  const present = columnNames(draft).map(fold);
  const absent = namedColumns(formula).find((name) => !present.includes(fold(name)));
  // A shop's format has names of its own for the columns.
  return (
    draft.syntaxError(formula) ?? (absent && !draft.shop ? `This file has no column “${absent}”.` : null)
  );
}

function formulaResults(draft, entry) {
  const error = mistakeIn(draft, entry.rule.formula);
  if (error) return problem(error);
  if (!entry.target) return muted("Choose the field, to see the results.");
  const results = entry.rule.formula === "" ? [] : resultsOf(draft, entry).slice(0, SHOWN_ROWS);
  if (!results.length) return null;
  const cells = Object.keys(results[0].cells).map((name) => [name, (each) => each.cells[name], "cell"]);
  const result = (each) =>
    each.problem ? box("problem bad", each.problem) : h("strong", null, each.value ?? NONE);
  const columns = [["Row", ({ row }) => muted(row), "number"], ...cells, ["Result", result]];
  return table(`Results for ${targetLabel(entry.target)}`, columns, results);
}

function formula(draft, entry, at, { redraw, showing }) {
  const { rule } = entry;
  const name = `formula ${at + 1}`;
  const onchange = ({ target }) => {
    draft.aim(entry, target.value);
    redraw();
  };
  const remove = () => {
    draft.remove(entry);
    redraw();
  };
  const onText = (text) => Object.assign(rule, { formula: text, column: null, constant: null, scale: null });
  const text =
    rule.formula ?? (rule.column ? `[${rule.column[0]}]` : literal(rule.constant ?? rule.default));
  return box(
    "stack formula-entry",
    actions(
      groupedSelect(
        { "aria-label": `Field of ${name}`, "data-key": name, required: true, onchange },
        [[null, [["", "Choose the field…"]]], ...fieldOptions(draft)],
        choiceOf(entry.target),
      ),
      entryOptions(draft, entry, name),
      h(
        "button",
        { type: "button", class: "quiet", onclick: remove, "aria-label": `Remove ${name}` },
        "Remove",
      ),
    ),
    formulaInput(draft, `Formula ${at + 1}`, text, onText),
    rule.column && problem(`This file has no column “${rule.column[0]}”.`),
    showing(() => formulaResults(draft, entry)),
  );
}

export function formulasCard(draft, view) {
  const present = columnNames(draft).map(fold);
  const entries = draft.entries.filter(({ rule }) => !rule.column || !present.includes(fold(rule.column[0])));
  const add = () => {
    draft.aim({ rule: { formula: "" } }, "");
    view.redraw(`formula ${entries.length + 1}`);
  };
  const examples = EXAMPLES.map(([text, meaning]) => h("li", null, code(text), " ", muted(meaning)));
  return card(
    { title: "Formulas", note: "For a field that no column holds as it is. Write them as in a spreadsheet." },
    entries.map((entry, at) => formula(draft, entry, at, view)),
    actions(button("Add a formula", add)),
    folded("Examples", h("ul", null, examples)),
  );
}

function skipResults(draft) {
  const { skip } = draft.settings;
  if (!skip) return null;
  const rows = draft.sheet.preview ?? [];
  const error = mistakeIn(draft, skip) ?? rows.find((row) => row.problem)?.problem;
  if (error) return problem(error);
  const skipped = [...new Set(rows.filter(({ filtered }) => filtered).map(({ row }) => row))];
  const text = skipped.length
    ? `Of the first rows, this skips: ${skipped.join(", ")}`
    : "This skips none of the first rows.";
  return h("div", { class: "result", role: "status" }, text);
}

export const skipCard = (draft, { showing }) =>
  card(
    {
      title: "Rows to skip",
      note: ["Such as ", code('[State] = "sold out"'), " or ", code("ISBLANK([EAN])")],
    },
    formulaInput(draft, "Skip a row if", draft.settings.skip, (text) => (draft.settings.skip = text)),
    showing(() => skipResults(draft)),
  );
