// A SKU's prices: which one is in force and why, and how it has moved.

import { stepChart } from "../shared/chart.js";
import { box, fill } from "../shared/dom.js";
import { moment, OWN_ZONE } from "../shared/format.js";
import { select } from "../shared/forms.js";
import { badge, card, muted, notice, twoLines } from "../shared/parts.js";
import { priceSteps } from "../shared/price-history.js";
import { isRetail, money } from "../shared/products.js";
import { table } from "../shared/table.js";
import { editable, lastWriter } from "./product-fields.js";

const STATES = {
  current: ["In force", "good"],
  upcoming: ["To come", "info"],
  overridden: ["Overridden"],
  ended: ["Ended"],
};

/** Prices with the same name take turns in time. */
const seriesName = ({ currency, priceListId, minQuantity }) =>
  [
    currency,
    priceListId && `list ${priceListId}`,
    Number(minQuantity ?? 1) !== 1 && `from ${minQuantity} units`,
  ]
    .filter(Boolean)
    .join(", ");

const amountOf = (price) => money(price.amount, price.currency);
const period = ({ startDate, endDate }) =>
  `from ${moment(startDate)}${endDate ? ` until ${moment(endDate)}` : ", with no end"}`;

function explanation(prices) {
  const [current, base, next] = ["current", "overridden", "upcoming"].map((state) =>
    prices.find((one) => one.state === state),
  );
  const why = current?.startDate
    ? `A dated price applies ${period(current)}${base ? `, in place of the base price of ${amountOf(base)}` : ""}.`
    : current && "This is the base price, since no dated price applies now.";
  return notice(
    current ? "" : "warn",
    current ? `${amountOf(current)} now` : "No price is in force now",
    why,
    next && `It will be ${amountOf(next)} ${period(next)}.`,
  );
}

function series(prices, writes) {
  const ownWrites = (price) =>
    writes.filter(({ key }) => (key.startDate || null) === (price.startDate || null));
  const regular = (price) =>
    price.compareAtAmount && `Regular ${money(price.compareAtAmount, price.currency)}`;
  const columns = [
    ["When", (price) => (price.startDate ? `Dated, ${period(price)}` : "Base price")],
    ["State", (price) => badge(...STATES[price.state]), "nowrap"],
    [
      "Amount",
      (price) => editable("prices", price, "amount", twoLines(amountOf(price), regular(price))),
      "third",
    ],
    ["Last written", (price) => lastWriter(ownWrites(price), "amount", price.amount)],
  ];
  const steps = priceSteps(prices, writes, Date.now());
  return [
    explanation(prices),
    steps.length > 0 && stepChart("Price over time", steps, (amount) => money(amount, prices[0].currency)),
    table("Prices", columns, prices),
  ];
}

export function pricesCard({ skuId, prices }, writes) {
  const title = `Price of ${skuId}`;
  if (!prices.length) return card({ title }, muted("This SKU has no price."));
  const byName = Map.groupBy(prices, seriesName);
  const draw = (name) =>
    series(
      byName.get(name),
      writes.filter(({ key }) => seriesName(key) === name),
    );
  const first = seriesName(prices.find(isRetail) ?? prices[0]);
  const shown = box("live", draw(first));
  const onchange = ({ target }) => fill(shown, draw(target.value));
  const options = [...byName.keys()].map((name) => [name, name]);
  const controls = byName.size > 1 && select({ "aria-label": "Which price", onchange }, options, first);
  return card({ title, note: `Times are in your time zone, ${OWN_ZONE}.`, controls }, shown);
}
