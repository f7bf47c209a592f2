// Numbers, times and names as people read them.

export const NONE = "—";

export const number = (value) => value?.toLocaleString(undefined, { maximumFractionDigits: 1 }) ?? NONE;
export const compact = (value) => value?.toLocaleString(undefined, { notation: "compact" }) ?? NONE;
export const percent = (value) => (value == null ? NONE : `${number(value)}%`);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const people = (value) => `${number(value)} ${value === 1 ? "person" : "people"}`;

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function moment(time, timeZone) {
  return time
    ? new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short", timeZone })
    : NONE;
}

/** A time in a schedule's zone, which it names. */
export const zoned = (time, timeZone) => `${moment(time, timeZone)} (${timeZone ?? OWN_ZONE})`;

/** The first instant of a day such as 2026-08-07 in the user's zone, or another time of it. */
export const instant = (date, time = "00:00") => date && new Date(`${date}T${time}`).toJSON();

export const day = (date) =>
  new Date(date).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 90) return `${number(seconds)} s`;
  return seconds < 5400 ? `${number(seconds / 60)} min` : `${number(seconds / 3600)} h`;
}

export function size(bytes) {
  return bytes < 1e6 ? `${number(Math.ceil(bytes / 1e3))} KB` : `${number(bytes / 1e6)} MB`;
}

/** `categoryAssociations` and `CATEGORY_ASSOCIATIONS` are both "Category associations". */
export function words(name) {
  const plain = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[_.]/g, " ")
    .toLowerCase();
  const sentence = plain.charAt(0).toUpperCase() + plain.slice(1);
  return sentence.replace(/\b(sku|gtin|id|url|csv|xlsx)(s?)\b/gi, (_, short, s) => short.toUpperCase() + s);
}

export const list = (parts) => new Intl.ListFormat("en").format(parts.filter(Boolean));

/** An id for something that the user has only named. */
export const idFrom = (name) =>
  name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[a-z0-9]+/g)
    ?.join("-")
    .slice(0, 60) ?? Date.now().toString(36);
