// The format that was recognised in a file, and its first rows under the fields that they go to.

import { box, h } from "../shared/dom.js";
import { count, number } from "../shared/format.js";
import { actions, badge, card, folded, muted, notice } from "../shared/parts.js";
import { table } from "../shared/table.js";

const ROWS = 5;

/** A column may fill several fields. The shortest name is that of the main record. */
function target(mapsTo) {
  const [main, ...more] = mapsTo.toSorted((one, other) => one.length - other.length);
  const text = main ? `→ ${main}${more.length ? ` +${more.length}` : ""}` : "Left out";
  return h("div", { class: "target", title: mapsTo.join(", ") }, text);
}

function firstRows(sheet) {
  const columns = sheet.columns.map(({ header, mapsTo }, at) => ({ header, mapsTo, at }));
  const column = ({ header, mapsTo, at }) => [
    [box("source", header), target(mapsTo)],
    (row) => sheet.firstRows[row][at],
    mapsTo.length ? "cell mapped" : "cell",
  ];
  const rows = sheet.firstRows.slice(0, ROWS).map((_, at) => at);
  const numbers = ["Row", (row) => muted(sheet.firstRowNumbers[row]), "number"];
  return table(`First rows of ${sheet.name}`, [numbers, ...columns.map(column)], rows);
}

function size({ rows, columns }) {
  const used = columns.filter(({ mapsTo }) => mapsTo.length).length;
  return `${count(rows, "row")} · ${number(used)} of ${count(columns.length, "column")} mapped`;
}

export function preview({ seen, profiles }, controls) {
  const [first, ...others] = seen.sheets;
  const name = profiles.find(({ profileId }) => profileId === seen.profile)?.name ?? seen.title;
  const format = seen.recognised
    ? badge(name ?? "Feedmill's own columns", "good")
    : badge("Not recognised", "warn");
  const sheet = (each) => folded(`${each.name}: ${size(each)}`, firstRows(each));
  return card(
    {
      title: "How the file is read",
      note: actions(format, others.length ? count(seen.sheets.length, "sheet") : size(first)),
      controls,
    },
    seen.problem && notice("warn", null, seen.problem),
    others.length ? seen.sheets.map(sheet) : firstRows(first),
  );
}
