// The address holds the place, as #/tenant/screen/id?query, so that a link or a reload returns to it.

import { session } from "./session.js";

/** An object without its blank values. */
export const filled = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value != null && value !== ""));

export function place() {
  const { pathname, searchParams } = new URL(`place:${location.hash.slice(1)}`);
  const [, tenant, screen, id] = pathname.split("/");
  return { tenant, screen, id, query: Object.fromEntries(searchParams) };
}

export function href(path, query = {}, tenant = session.tenant) {
  const search = String(new URLSearchParams(filled(query)));
  return `#/${tenant}/${path}${search && "?"}${search}`;
}

export function go(...where) {
  location.hash = href(...where);
}

/** Change the query in the address, without drawing the screen again or adding a step to go back. */
export const keepQuery = (query) => history.replaceState(null, "", href(place().screen, query));

export const runHref = (id) => href(`runs/${id}`);

export const openRun = (run) => go(`runs/${run.runRequestId}`);

/** Draw the current screen afresh, where it is scrolled to. */
export const refresh = () => dispatchEvent(new Event("refresh"));
