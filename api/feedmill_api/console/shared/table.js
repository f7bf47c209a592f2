// Tables. A column is a title, a function from an item to its cell, and perhaps a class.

import { get } from "./api.js";
import { box, h } from "./dom.js";
import { number } from "./format.js";
import { live } from "./live.js";
import { actions, muted } from "./parts.js";
import { keepQuery, place } from "./place.js";

export function table(label, columns, items) {
  const shown = columns.filter(Boolean);
  const titles = shown.map(([title, , style]) => h("th", { scope: "col", class: style }, title));
  const cells = (item) =>
    shown.map(([title, cell, style]) =>
      h("td", { class: style, "data-title": typeof title === "string" && title }, box("", cell(item))),
    );
  const row = (item) => h("tr", null, cells(item));
  // It may scroll sideways, so the keyboard must be able to reach it.
  return h(
    "div",
    { class: "table", role: "group", "aria-label": label, tabindex: 0 },
    h("table", null, h("thead", null, h("tr", null, titles)), h("tbody", null, items.map(row))),
  );
}

/**
 * One page of a list at a time, so that a long list costs no more than a short one.
 * With `inAddress` the address holds the page, so that Back returns to it.
 */
export function pagedTable({ label, path, query, columns, none, pace, pageSize = 10, inAddress }) {
  let page = Math.max((inAddress && parseInt(place().query.page)) || 1, 1);
  const turn = (text, by, possible) => {
    const onclick = () => {
      page += by;
      if (inAddress) keepQuery({ ...place().query, page });
      element.reload();
    };
    return h("button", { type: "button", disabled: !possible, onclick }, text);
  };
  const pager = ({ total, items }) => {
    const before = (page - 1) * pageSize;
    return box(
      "pager",
      muted(`${number(before + 1)}–${number(before + items.length)} of ${number(total)}`),
      actions(turn("Previous", -1, page > 1), turn("Next", 1, before + pageSize < total)),
    );
  };
  const element = live(
    () => get(path, { ...query, page, pageSize }),
    (found) =>
      found.total ? [table(label, columns, found.items), found.total > pageSize && pager(found)] : none,
    pace,
  );
  return element;
}
