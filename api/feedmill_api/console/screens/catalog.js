// The catalog's products: searched, filtered, and selected for a change.

import { get } from "../shared/api.js";
import { box, fill, h } from "../shared/dom.js";
import { mayEdit } from "../shared/edits.js";
import { count, NONE, number, words } from "../shared/format.js";
import { field, fields, values } from "../shared/forms.js";
import { live } from "../shared/live.js";
import { actions, badge, card, empty, link, muted, page, status, twoLines } from "../shared/parts.js";
import { filled, keepQuery } from "../shared/place.js";
import {
  entityOf,
  imagesSwitch,
  isRetailNow,
  money,
  productHref,
  quantity,
  showsImages,
  thumbnail,
} from "../shared/products.js";
import { table } from "../shared/table.js";
import { bulkActions } from "./catalog-actions.js";
import { rollback } from "./trace.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE = 250;

/** For each currency, the lowest and highest price in force. */
function priceRange({ skus }) {
  const current = skus.flatMap((sku) => sku.prices).filter(isRetailNow);
  const ranges = [...Map.groupBy(current, (one) => one.currency)].map(([currency, prices]) => {
    const amounts = prices.map((one) => Number(one.amount));
    const ends = new Set([Math.min(...amounts), Math.max(...amounts)]);
    return box("", [...ends].map((amount) => money(amount, currency)).join(" – "));
  });
  const reduced = current.some((one) => Number(one.compareAtAmount) > Number(one.amount));
  return ranges.length ? [ranges, reduced && badge("On sale", "info")] : NONE;
}

function available({ skus }) {
  const stocked = skus.filter((sku) => sku.available != null);
  return stocked.length ? quantity(stocked.reduce((sum, sku) => sum + Number(sku.available), 0)) : NONE;
}

/** A search for a SKU or a GTIN leads to that SKU. */
function title(product, text) {
  const named = (value) => value && value.toLowerCase() === text?.toLowerCase();
  const sku = product.skus.find((one) => named(one.skuId) || named(one.gtin));
  const about = [product.productId, sku ? `SKU ${sku.skuId}` : count(product.skus.length, "SKU")];
  const name = link(productHref(product.productId, sku?.skuId), product.name ?? product.productId);
  return box(
    "product",
    showsImages() && thumbnail(product.media[0]),
    box("", twoLines(name, about.join(" · "))),
  );
}

function grid(filters) {
  // The cursor of each page so far, and the ticked products of all pages by their id.
  const [cursors, ticked] = [[null], new Map()];
  const bar = box("live");
  let shown = [];

  function mark(products, on) {
    for (const one of products) ticked[on ? "set" : "delete"](one.productId, one);
    found
      .querySelectorAll("tbody input")
      .forEach((input, at) => (input.checked = ticked.has(shown[at].productId)));
    fill(bar, bulkActions(filters, [...ticked.values()]));
  }
  const checkbox = (label, products) =>
    h("input", {
      type: "checkbox",
      "aria-label": label,
      checked: products.every((one) => ticked.has(one.productId)),
      onchange: ({ target }) => mark(products, target.checked),
    });
  const turn = (text, possible, move) =>
    h("button", { type: "button", disabled: !possible, onclick: () => (move(), found.reload()) }, text);

  function draw({ items, next }) {
    shown = items;
    fill(bar, items.length > 0 && mayEdit() && bulkActions(filters, [...ticked.values()]));
    if (!items.length) {
      return Object.keys(filters).some((name) => name !== "catalogId")
        ? empty(
            "No such products",
            "A brand, tag or category must be spelt exactly. The search is more lenient.",
          )
        : empty("No products yet", "They appear here once a catalog has been imported.");
    }
    const columns = [
      mayEdit() && [
        checkbox("Select this page", items),
        (one) => checkbox(`Select ${one.productId}`, [one]),
        "select",
      ],
      ["Product", (one) => title(one, filters.q), "third"],
      ["Brand", (one) => twoLines(one.brand ?? NONE, one.tags?.replaceAll("|", ", "))],
      ["Status", (one) => one.status && status(one.status), "nowrap"],
      ["Price", priceRange, "number"],
      ["Available", available, "number"],
    ];
    const before = (cursors.length - 1) * PAGE_SIZE;
    return [
      table("Products", columns, items),
      (next || before > 0) &&
        box(
          "pager",
          muted(`${number(before + 1)}–${number(before + items.length)}`),
          actions(
            turn("Previous", before > 0, () => cursors.length > 1 && cursors.pop()),
            turn("Next", next, () => cursors.at(-1) !== next && cursors.push(next)),
          ),
        ),
    ];
  }

  const query = () => ({ ...filters, view: true, pageSize: PAGE_SIZE, cursor: cursors.at(-1) });
  const found = live(() => get("records/products", query()), draw);
  return [bar, found];
}

export function catalogScreen({ query }) {
  const statuses = entityOf("products").columns.find(({ name }) => name === "status").choices;
  const filter = (label, name, more) => field(label, name, { value: query[name], ...more });
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (!inputs.isConnected) return;
      keepQuery(values(inputs));
      show();
    }, TYPING_PAUSE);
  };
  const inputs = h(
    "div",
    { class: "catalog filters", oninput },
    fields(
      filter("Search", "q", { type: "search", placeholder: "Name or ID", maxlength: 200 }),
      filter("Brand", "brand"),
      filter("Tag", "tags"),
      filter("Category code", "categoryCode"),
      filter("Status", "status", { options: [["", "Any"], ...statuses.map((one) => [one, words(one)])] }),
      filter("Catalog", "catalogId", { placeholder: "master" }),
    ),
  );
  const results = box("live");
  const show = () => fill(results, grid(filled(values(inputs))));
  show();
  const controls = [imagesSwitch(), mayEdit() && rollback()];
  return page({ title: "Catalog", controls }, card({}, inputs, results));
}
