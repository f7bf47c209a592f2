// The menu: the tenant, the screens that the user may open, and the user.

import { box, h } from "../shared/dom.js";
import { button, field, suggestions } from "../shared/forms.js";
import { icon } from "../shared/icons.js";
import { actions } from "../shared/parts.js";
import { go, href, place } from "../shared/place.js";
import { session } from "../shared/session.js";
import { brand, signOut } from "./login.js";

function tenantField(current) {
  const { me, tenants, tenant } = session;
  const onchange = ({ target }) => target.value && go(current?.name ?? "", {}, target.value.trim());
  const options = [...new Set([...tenants, tenant])].filter(Boolean).map((name) => [name, name]);
  if (me.tenants)
    return field("Tenant", null, { options, value: tenant, onchange, disabled: options.length < 2 });
  // A member of every tenant may also name a new one.
  return [field("Tenant", null, { value: tenant, list: "tenants", onchange }), suggestions("tenants", tenants)];
}

function searchBox() {
  const label = "Find a product";
  const input = h("input", { type: "search", "aria-label": label, placeholder: label, maxlength: 200 });
  const onsubmit = (event) => {
    event.preventDefault();
    go("catalog", { q: input.value.trim(), catalogId: place().query.catalogId });
  };
  return h("form", { role: "search", class: "field", onsubmit }, input);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("feedmill.theme", dataset.theme);
}

export function sidebar(screens, current) {
  const entry = (screen) =>
    h(
      "a",
      { href: href(screen.name), "aria-current": screen === current && "page" },
      icon(screen.name),
      screen.title,
    );
  return h(
    "header",
    { class: "sidebar" },
    brand(),
    tenantField(current),
    session.tenant && screens.some(({ name }) => name === "catalog") && searchBox(),
    h("nav", { "aria-label": "Screens" }, session.tenant && screens.map(entry)),
    box(
      "user",
      h("strong", null, session.me.name),
      actions(button("Theme", switchTheme, "quiet"), button("Sign out", signOut, "quiet")),
    ),
  );
}
