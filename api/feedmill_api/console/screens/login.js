// The login. It covers whatever is on the page, which is still there afterwards.

import { Problem, send, V1 } from "../shared/api.js";
import { box, h } from "../shared/dom.js";
import { field, form } from "../shared/forms.js";
import { link } from "../shared/parts.js";
import { session } from "../shared/session.js";

const REFUSALS = {
  401: "The username or password is wrong.",
  429: "Too many attempts. Wait a minute, and try again.",
};
let waiting = null;

export const brand = () => box("brand", h("img", { src: "console/logo.svg", alt: "" }), "Feedmill");

/** The token becomes Airflow's own cookie, so the browser has one session, which either logout ends. */
async function logIn(username, password) {
  const reply = await send("POST", new URL("../auth/token", V1), { username, password });
  if (!reply.ok) throw new Problem({ message: REFUSALS[reply.status] }, reply.status);
  const kept = await send("POST", new URL("console/session", V1), null, (await reply.json()).access_token);
  if (!kept.ok) throw new Problem({}, kept.status);
}

const whoIsHere = () => send("GET", new URL("me", V1));

function ask(resolve) {
  const name = session.me?.name;
  const work = async ({ username }) => {
    await logIn(username, cover.querySelector("[type=password]").value);
    // What is on the page was for someone else.
    if (name && name !== username) return location.reload();
    cover.remove();
    resolve();
  };
  const airflow = new URL(`../auth/login/?${new URLSearchParams({ next: location.href })}`, V1);
  const cover = h(
    "dialog",
    { class: "login", "aria-label": "Sign in", onclose: () => cover.showModal() },
    form(
      { submit: "Sign in", work, others: link(airflow, "Use Airflow's sign-in") },
      brand(),
      h("h1", null, name ? "Your session has ended" : "Sign in"),
      h(
        "p",
        { class: "muted" },
        name ? "Sign in to carry on where you were." : "Import, export and follow your feeds.",
      ),
      field("Username", "username", { value: name, required: true, autocomplete: "username" }),
      field("Password", "password", { type: "password", required: true, autocomplete: "current-password" }),
    ),
  );
  document.body.append(cover);
  cover.showModal();
}

/** Resolves once the user has signed in. Requests that fail together share one login. */
export function signIn() {
  waiting ??= new Promise(ask).finally(() => (waiting = null));
  return waiting;
}

export async function signOut() {
  // Airflow revokes the token and clears its cookie. It then redirects, perhaps to where a page may not
  // follow, so only the next request tells whether that has worked.
  await send("GET", new URL("../api/v2/auth/logout", V1)).catch(() => {});
  if ((await whoIsHere().catch(() => null))?.status !== 401) {
    throw new Error("You are still signed in: the server did not end your session. Try again.");
  }
  location.replace(location.pathname);
}

/** Another tab may have signed out, or in as someone else. The page must not stay that of the last user. */
export async function followSession() {
  const reply = await whoIsHere().catch(() => null);
  if (reply?.status === 401) signIn();
  else if (reply?.ok && (await reply.json()).name !== session.me.name) location.reload();
}
