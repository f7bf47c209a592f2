// Where the table is in the file: its encoding, sheet or record path, and header row.

import { box, h } from "../shared/dom.js";
import { field, fields } from "../shared/forms.js";
import { card, muted, notice } from "../shared/parts.js";
import { encodingChoices } from "./import-upload.js";

const pairs = (names) => names.map((name) => [name, name]);

export function tableChoices(draft) {
  const { raw, settings, sheet } = draft;
  const chooser = (label, name, options, value, hint) => {
    const onchange = ({ target }) => draft.locate({ [name]: target.value || null, headerRow: null });
    return field(label, null, { options, value, hint, onchange, "data-key": name });
  };
  const paths = [...new Set([...raw.recordPaths, settings.recordPath].filter(Boolean))];
  const hint = "The list that has one entry for each item.";
  const place = paths.length
    ? chooser(
        "Records",
        "recordPath",
        [["", "Find them by itself"], ...pairs(paths)],
        settings.recordPath,
        hint,
      )
    : raw.sheets.length > 1 &&
      chooser("Sheet", "sheet", pairs(raw.sheets.map(({ name }) => name)), settings.sheet ?? sheet?.name);
  const encodings = encodingChoices(raw, settings.encoding, (encoding) => draft.locate({ encoding }));
  return (
    (place || encodings) && card({ title: "How the file is written" }, place && fields(place), encodings)
  );
}

const cell = (tag, text) => h(tag, { class: "cell", title: text }, box("", text));

/** The rows as they stand in a sheet. A click on one makes it the header. */
function sheetRows(draft, rows) {
  const first = draft.sheet?.firstRowNumbers[0] ?? Infinity;
  const header = draft.sheet && rows.findLast(({ number }) => number < first)?.number;
  return rows.map(({ number, cells }) => {
    const attributes = {
      type: "button",
      "aria-label": `Row ${number} is the header`,
      "aria-pressed": String(number === header),
      "data-key": `row ${number}`,
    };
    const style = number === header ? "header-row" : number < header && "above";
    return h(
      "tr",
      { class: style, onclick: () => draft.locate({ headerRow: number }) },
      h("td", { class: "number" }, h("button", attributes, number)),
      cells.map((text) => cell("td", text)),
    );
  });
}

const recordRows = ({ columns, firstRows }) => [
  h(
    "tr",
    { class: "header-row" },
    columns.map(({ header }) => cell("th", header)),
  ),
  firstRows.map((cells) =>
    h(
      "tr",
      null,
      cells.map((text) => cell("td", text)),
    ),
  ),
];

export function fileRows(draft) {
  const { raw, sheet, settings } = draft;
  const { rows = [] } =
    raw.sheets.find(({ name }) => name === (settings.sheet ?? sheet?.name)) ?? raw.sheets[0] ?? {};
  if (!rows.length && !sheet) return raw.problem && notice("bad", null, raw.problem);
  const advice =
    rows.length > 0 && muted("If the marked row does not hold the column names, click the one that does.");
  return h(
    "section",
    { class: "card file-rows" },
    box("actions", h("h2", null, "The file"), advice),
    h(
      "div",
      { class: "table", role: "group", "aria-label": "Rows of the file", tabindex: 0 },
      h("table", null, h("tbody", null, rows.length ? sheetRows(draft, rows) : recordRows(sheet))),
    ),
  );
}
