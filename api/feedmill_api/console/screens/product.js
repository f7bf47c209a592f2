// One product, and one of its SKUs: their fields, prices, stock and history.

import { get } from "../shared/api.js";
import { fieldChanges, recordKey } from "../shared/changes.js";
import { box, fill, h } from "../shared/dom.js";
import { moment, NONE, words } from "../shared/format.js";
import { select } from "../shared/forms.js";
import { actions, card, code, empty, link, muted, page, status, twoLines } from "../shared/parts.js";
import { href } from "../shared/place.js";
import { catalogId, isRetailNow, money, productHref, quantity, showsImages, thumbnail } from "../shared/products.js";
import { may } from "../shared/session.js";
import { pagedTable, table } from "../shared/table.js";
import { fieldsCard, writer } from "./product-fields.js";
import { pricesCard } from "./product-prices.js";

// How many of a record's latest writes are searched for who wrote what.
const WRITES = 500;

/** The query of /trace. Stock belongs to no catalog. */
const traceOf = (entity, key) => ({
  entity,
  ...key,
  catalogId: entity === "inventoryPositions" ? null : catalogId(),
});

async function writesOf(entity, key) {
  if (!may("viewBatchHistory")) return [];
  return (await get("trace", { ...traceOf(entity, key), pageSize: WRITES })).items;
}

function skusCard(product, chosen) {
  const name = (sku) =>
    h(
      "a",
      { href: productHref(product.productId, sku.skuId), "aria-current": sku === chosen && "true" },
      sku.skuId,
    );
  const columns = [
    ["SKU", (sku) => twoLines(name(sku), sku.options?.replaceAll("|", ", ") ?? sku.name), "nowrap"],
    ["GTIN", (sku) => (sku.gtin ? code(sku.gtin) : NONE)],
    ["Price", (sku) => sku.prices.filter(isRetailNow).map((one) => box("", money(one.amount, one.currency))), "number"],
    ["Available", (sku) => quantity(sku.available), "number"],
  ];
  return card(
    { title: "SKUs", note: "Choose one to see its prices and stock." },
    table("SKUs", columns, product.skus),
  );
}

function stockCard({ skuId, stock }) {
  const figure = (name) => [words(name), (one) => quantity(one[name]), "number"];
  const columns = [
    ["Location", (one) => twoLines(one.locationCode, one.lotCode && `Lot ${one.lotCode}`), "nowrap"],
    ...["onHand", "reserved", "available"].map(figure),
    ["Counted", (one) => moment(one.countedAt), "number"],
  ];
  const none = muted("The inventory has no position for this SKU.");
  return card({ title: `Stock of ${skuId}` }, stock.length ? table("Stock", columns, stock) : none);
}

function attributesCard({ attributes }, sku) {
  const own = attributes.filter((one) => !one.skuId || one.skuId === sku?.skuId);
  const columns = [
    ["Attribute", (one) => twoLines(one.attributeCode, [one.skuId, one.locale].filter(Boolean).join(" · "))],
    ["Value", (one) => box("value", one.value), "rest"],
  ];
  return own.length > 0 && card({ title: "Attributes" }, table("Attributes", columns, own));
}

function historyCard({ productId }, sku) {
  const keys = { products: { productId }, media: { productId }, productAttributes: { productId } };
  if (sku) for (const entity of ["skus", "prices", "inventoryPositions"]) keys[entity] = { skuId: sku.skuId };
  const columns = [
    ["When", writer, "nowrap"],
    ["Record", (write) => recordKey(write.key)],
    ["Action", (write) => status(write.action)],
    ["Before and after", fieldChanges, "wide"],
  ];
  const none = empty("No run that is still kept has changed this");
  const history = (entity) =>
    pagedTable({ label: "History", path: "trace", query: traceOf(entity, keys[entity]), columns, none });
  const found = box("live", history("products"));
  const onchange = ({ target }) => fill(found, history(target.value));
  const options = Object.keys(keys).map((entity) => [entity, words(entity)]);
  const controls = select({ "aria-label": "History of", onchange }, options);
  return card({ title: "History", note: "Newest first.", controls }, found);
}

export async function productScreen({ query }) {
  const named = query.productId ? { productId: query.productId } : { skuId: query.skuId };
  const product = await get("product-view", { ...named, catalogId: catalogId(), ended: true });
  const sku = product.skus.find(({ skuId }) => skuId === query.skuId) ?? product.skus[0];
  const [productWrites, skuWrites, priceWrites] = await Promise.all([
    writesOf("products", { productId: product.productId }),
    ...["skus", "prices"].map((entity) => sku && writesOf(entity, { skuId: sku.skuId })),
  ]);
  return page(
    {
      title: product.name ?? product.productId,
      note: actions(product.status && status(product.status), code(product.productId), product.brand),
      controls: link(href("catalog", { catalogId: query.catalogId }), "All products", "button"),
    },
    showsImages() && product.media.length > 0 && box("gallery", product.media.map(thumbnail)),
    product.skus.length > 1 && skusCard(product, sku),
    sku && [pricesCard(sku, priceWrites), stockCard(sku)],
    fieldsCard("Product", "products", product, productWrites),
    sku && fieldsCard(`SKU ${sku.skuId}`, "skus", sku, skuWrites),
    attributesCard(product, sku),
    may("viewBatchHistory") && historyCard(product, sku),
  );
}
