// What can be done to many products at once: to those that are ticked, or else to all that the filters match.

import { box, h } from "../shared/dom.js";
import { allOf, literal, preview } from "../shared/edits.js";
import { count, OWN_ZONE } from "../shared/format.js";
import { asking, field, fields, zoneField } from "../shared/forms.js";
import { actions, muted } from "../shared/parts.js";
import { session } from "../shared/session.js";

const FILTERS = ["brand", "tags", "categoryCode", "status"];

/** A formula for a filter. The grid's filters mind the case, as a pattern does and `=` does not. */
function matching(prefix, name, text) {
  const exact = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = name === "tags" ? `(^|\\|)${exact}(\\||$)` : `^${exact}$`;
  return `REGEXTEST([${prefix}${name}], ${literal(pattern)})`;
}

/** The `keys` and `where` of an edit of the chosen products, or of their prices. */
function scope(entity, { filters, ticked }, conditions = []) {
  if (ticked.length) {
    const skus = ticked.flatMap((product) => product.skus.map(({ skuId }) => ({ skuId })));
    const keys = entity === "products" ? ticked.map(({ productId }) => ({ productId })) : skus;
    if (!keys.length) throw new Error("These products have no SKUs, and so no prices.");
    return { entity, keys, where: allOf(conditions) };
  }
  const prefix = entity === "products" ? "" : "product.";
  const matches = FILTERS.map((name) => filters[name] && matching(prefix, name, filters[name]));
  return { entity, where: allOf([...matches, ...conditions]) };
}

const whichPrices = () => [
  field("Currency", "currency", { placeholder: "All", pattern: "[A-Za-z]{3}" }),
  field("Price list", "priceListId", { placeholder: "The default list" }),
];

/** Dated prices are left alone: they are other sales. */
const basePrices = (chosen, { currency, priceListId }) =>
  scope("prices", chosen, [
    "ISBLANK([startDate])",
    priceListId ? `[priceListId] = ${literal(priceListId)}` : "ISBLANK([priceListId])",
    currency && `[currency] = ${literal(currency.toUpperCase())}`,
  ]);

const percent = (label, limits) =>
  field(label, "percent", { type: "number", step: 0.01, required: true, ...limits });
const changedBy = (share) => `[amount] * ${(100 + share).toFixed(2)} / 100`;
const zoneKey = () => `feedmill.timezone.${session.tenant}`;

const ACTIONS = {
  Tag: {
    content: () => fields(field("Add tags", "addTags"), field("Remove tags", "removeTags")),
    edit(chosen, given) {
      const tags = Object.entries(given).filter(([, text]) => text);
      if (!tags.length) throw new Error("Name a tag to add or to remove.");
      const set = Object.fromEntries(tags.map(([name, text]) => [name, literal(text)]));
      return { ...scope("products", chosen), set };
    },
  },
  "Activate drafts": {
    content: () =>
      h("p", null, "The drafts among them become Active. Suppliers' files can still deactivate them."),
    // An edit pins what it changes, and a pinned status would keep a product active after its supplier drops it.
    edit: (chosen) => ({
      ...scope("products", chosen, ['[status] = "DRAFT"']),
      set: { status: literal("ACTIVE") },
      release: ["status"],
    }),
  },
  Discontinue: {
    content: () => h("p", null, "Their status becomes Inactive. Nothing is deleted."),
    edit: (chosen) => ({ ...scope("products", chosen), set: { status: literal("INACTIVE") } }),
  },
  Reprice: {
    content: () =>
      fields(percent("Change in percent", { min: -99.99, hint: "Negative to lower them." }), whichPrices()),
    edit: (chosen, given) => ({ ...basePrices(chosen, given), set: { amount: changedBy(given.percent) } }),
  },
  "Put on sale": {
    content: () =>
      fields(
        percent("Percent off", { min: 0.01, max: 99.99 }),
        zoneField(
          localStorage.getItem(zoneKey()) ?? OWN_ZONE,
          "The shop's, in which the days begin and end.",
        ),
        field("First day", "first", { type: "date", required: true }),
        field("Last day", "last", { type: "date", required: true }),
        whichPrices(),
      ),
    edit(chosen, given) {
      if (given.last < given.first) throw new Error("The last day is before the first.");
      localStorage.setItem(zoneKey(), given.timezone);
      const dates = { startDate: literal(given.first), endDate: literal(given.last) };
      const set = { ...dates, amount: changedBy(-given.percent), compareAtAmount: "[amount]" };
      return { ...basePrices(chosen, given), set, timezone: given.timezone };
    },
  },
};

export function bulkActions(filters, ticked) {
  // A search ranks words loosely, which no formula repeats.
  if (!ticked.length && filters.q) return box("selection", muted("Select products to change them."));
  const narrowed = FILTERS.some((name) => filters[name]);
  const all = narrowed ? "all products that match the filters" : "all products of the catalog";
  const subject = ticked.length ? count(ticked.length, "selected product") : all;
  const control = ([name, { content, edit }]) =>
    asking(name, {
      title: name,
      submit: "Preview",
      content: () => [
        h("p", null, "For ", h("strong", null, subject), ". You see the changes first."),
        content(),
      ],
      work: (given) => preview(edit({ filters, ticked }, given)),
    });
  return box("selection", muted(`For ${subject}`), actions(Object.entries(ACTIONS).map(control)));
}
