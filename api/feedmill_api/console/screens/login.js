// The login. It covers whatever is on the page, which is still there afterwards.

import { Problem, send, V1 } from "../shared/api.js";
import { box, h } from "../shared/dom.js";
import { field, form } from "../shared/forms.js";
import { link } from "../shared/parts.js";
import { keepToken, session } from "../shared/session.js";

const REFUSALS = {
  401: "The username or password is wrong.",
  429: "Too many attempts. Wait a minute, and try again.",
};
let waiting = null;

export const brand = () => box("brand", h("img", { src: "console/logo.svg", alt: "" }), "Feedmill");

async function logIn(username, password) {
  const reply = await send("POST", new URL("../auth/token", V1), { username, password }, null);
  if (!reply.ok) throw new Problem({ message: REFUSALS[reply.status] }, reply.status);
  keepToken((await reply.json()).access_token);
}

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
  // On arrival, a stale token may only be in the way of Airflow's cookie.
  if (session.token && !session.me) return keepToken(null);
  waiting ??= new Promise(ask).finally(() => (waiting = null));
  return waiting;
}

export async function signOut() {
  // Airflow revokes the token, and clears its own cookie.
  await send("GET", new URL("../api/v2/auth/logout", V1)).catch(() => {});
  keepToken(null);
  location.replace(location.pathname);
}
