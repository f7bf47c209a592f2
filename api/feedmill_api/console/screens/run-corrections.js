// A run's bad cells, corrected in place and checked as a new run.

import { get, post, runPath } from "../shared/api.js";
import { box, fill, h } from "../shared/dom.js";
import { number } from "../shared/format.js";
import { button, form, tick } from "../shared/forms.js";
import { code, empty, twoLines } from "../shared/parts.js";
import { openRun } from "../shared/place.js";
import { may } from "../shared/session.js";
import { pagedTable } from "../shared/table.js";

const idOf = (...parts) => JSON.stringify(parts);
const cellId = ({ sheet, column, row }) => idOf(sheet, column, row);
const groupId = ({ sheet, column, value }) => idOf(sheet, column, value);

function editor(run, cancel) {
  // What was typed outlives a turn of the page. Both map an id to a correction, as /v1 takes it.
  const [single, alike] = [new Map(), new Map()];
  const controls = new Map();
  const typed = (cell) => (alike.get(groupId(cell)) ?? single.get(cellId(cell)))?.value ?? cell.value;

  function note(cell, all, value) {
    const { sheet, column, row } = cell;
    if (all) alike.set(groupId(cell), { sheet, column, was: cell.value, value });
    else {
      alike.delete(groupId(cell));
      single.set(cellId(cell), { sheet, column, row, value, cell });
    }
    for (const { cell: other, input, all: ticked } of controls.values()) {
      if (input !== document.activeElement) input.value = typed(other);
      if (ticked) ticked.checked = alike.has(groupId(other));
    }
  }

  function control(cell) {
    const oninput = () => note(cell, all?.checked, input.value);
    // A one-line input would drop the line breaks of a long text.
    const input = h(/[\r\n]/.test(cell.value) ? "textarea" : "input", {
      "aria-label": `${cell.column} in row ${cell.row} of ${cell.sheet}`,
      autocomplete: "off",
      oninput,
    });
    input.value = typed(cell);
    const attributes = { checked: alike.has(groupId(cell)), onchange: oninput };
    const label = cell.alike > 1 && tick(`All ${number(cell.alike)} alike`, attributes);
    const all = label ? label.querySelector("input") : null;
    controls.set(cellId(cell), { cell, input, all });
    return box("field", input, label);
  }

  async function work() {
    const cells = [
      ...[...alike.values()].filter(({ was, value }) => value !== was),
      ...[...single.values()].flatMap(({ cell, ...one }) =>
        one.value === cell.value || alike.has(groupId(cell)) ? [] : [one],
      ),
    ];
    if (!cells.length) throw new Error("Change at least one cell.");
    openRun(await post(`${runPath(run)}/corrections`, { cells, dryRun: true }));
  }

  const oneSheet = /\.[ct]sv$/i.test(run.jobConfig.fileUrl);
  const columns = [
    ["Row", (cell) => cell.row, "number"],
    ["Column", (cell) => twoLines(code(cell.column), !oneSheet && cell.sheet), "nowrap"],
    ["Cell", control, "third"],
    ["What is wrong", (cell) => cell.message, "wide"],
  ];
  const none = empty("No cell to correct", "These errors are about whole rows. Download the error file.");
  return form(
    { submit: "Check the corrections", work, others: button("Cancel", cancel) },
    pagedTable({ label: "Bad cells", path: `${runPath(run)}/bad-cells`, columns, none, pageSize: 20 }),
  );
}

/** Only where the good rows are in, since a correction imports the bad ones alone. */
export const mayCorrect = (run) =>
  may("executeBatch", "uploadBatchFile") &&
  run.status === "COMPLETED" &&
  !(run.dryRun || run.undoneIn || run.jobDeleted);

/** A button that puts the editor in the place of what `area` shows. */
export function correctButton(run, area) {
  const shown = [...area.childNodes];
  const open = async () => {
    // A run with too many bad rows is refused here, before its list of errors is replaced.
    await get(`${runPath(run)}/bad-cells`, { pageSize: 1 });
    control.hidden = true;
    fill(area, editor(run, close));
  };
  const close = () => {
    control.hidden = false;
    fill(area, shown);
    control.focus();
  };
  const control = button("Correct cells", open, "primary");
  return control;
}
