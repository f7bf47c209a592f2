// How the catalog's screens name and show a product, a price and an image.

import { V1 } from "./api.js";
import { box, h } from "./dom.js";
import { NONE } from "./format.js";
import { tick } from "./forms.js";
import { href, place } from "./place.js";
import { feedOf } from "./session.js";

export const entityOf = (name) => feedOf("CATALOG_IMPORT").entities.find((one) => one.name === name);

export const keyOf = (entity, record) =>
  Object.fromEntries(entityOf(entity).key.map((part) => [part, record[part]]));

export const catalogId = () => place().query.catalogId || "master";

export const productHref = (productId, skuId) =>
  href("catalog/product", { productId, skuId, catalogId: place().query.catalogId });

export const money = (amount, currency) =>
  amount == null
    ? NONE
    : new Intl.NumberFormat(undefined, { style: "currency", currency, maximumFractionDigits: 4 }).format(
        amount,
      );

/** Stock may be fractional, and is shown exactly. */
export const quantity = (amount) =>
  amount == null ? NONE : Number(amount).toLocaleString(undefined, { maximumFractionDigits: 4 });

/** Of the default price list, for a single unit. */
export const isRetail = (price) => !price.priceListId && Number(price.minQuantity ?? 1) <= 1;

export const isRetailNow = (price) => price.state === "current" && isRetail(price);

// The server lets the page load images from other hosts only while this cookie is set.
const IMAGES = "feedmill_images=on";
export const showsImages = () => document.cookie.split("; ").includes(IMAGES);

export function imagesSwitch() {
  const onchange = ({ target }) => {
    const seconds = target.checked ? 365 * 86400 : 0;
    document.cookie = `${IMAGES}; path=${V1.pathname}console; max-age=${seconds}; samesite=strict`;
    location.reload();
  };
  return tick("Show images, which load from other hosts", { checked: showsImages(), onchange });
}

export function thumbnail(media) {
  // An address on this server would be requested with the user's session.
  const foreign = URL.canParse(media?.url) && new URL(media.url).hostname !== location.hostname;
  const onerror = ({ target }) => target.remove();
  const attributes = { loading: "lazy", referrerpolicy: "no-referrer", onerror };
  return box("thumbnail", foreign && h("img", { ...attributes, alt: media.altText ?? "", src: media.url }));
}
