// Map a file's columns, and save that with all its settings under the supplier's name.

import { every, post, write } from "../shared/api.js";
import { box, fill } from "../shared/dom.js";
import { count, idFrom } from "../shared/format.js";
import { field, fields, form, tick } from "../shared/forms.js";
import { card, empty, failure, link, muted, notice, page } from "../shared/parts.js";
import { go, href } from "../shared/place.js";
import { session } from "../shared/session.js";
import { findUpload } from "./import-upload.js";
import { columnsCard } from "./mapping-columns.js";
import { Draft } from "./mapping-draft.js";
import { formulasCard, skipCard } from "./mapping-formulas.js";
import { missingId } from "./mapping-rules.js";
import { fileRows, tableChoices } from "./mapping-table.js";

const NUMBER_STYLES = {
  "en-US": "1,234.50 and 12/31/2026",
  "en-GB": "1,234.50 and 31/12/2026",
  "de-DE": "1.234,50 and 31.12.2026",
  "fr-FR": "1 234,50 and 31/12/2026",
  "de-CH": "1’234.50 and 31.12.2026",
};

const sameName = (one, other) => one.trim().toLowerCase() === other.trim().toLowerCase();

/** Another name makes another mapping, so that a second supplier never replaces the first. */
async function save(draft, saved, { name, isSender }) {
  const profile = draft.whole;
  const lacking = !profile.extends && missingId(profile.records, draft.feed.entities);
  if (lacking) throw new Error(lacking);
  if (!profile.extends && !profile.records.length) throw new Error("Map at least one column.");
  const problem = await draft.problem();
  if (problem) throw new Error(problem);
  // With a location left open, one mapping serves the files of several.
  if (draft.seen.missingParameters.includes("currency"))
    throw new Error("No column names the currency of the prices. Enter it under Currency.");
  if (saved && sameName(name, saved.name)) {
    const sender = isSender ? (saved.sender ?? saved.profileId) : null;
    return write("PATCH", `profiles/${saved.profileId}`, { ...profile, name, sender });
  }
  const [own, builtIn] = await Promise.all([every("profiles"), every("built-in-profiles")]);
  if (own.some((each) => sameName(each.name, name))) {
    const advice = "Give this one another name, or choose that one on the Import screen and change it.";
    throw new Error(`There is a mapping for “${name}” already. ${advice}`);
  }
  const taken = [
    ...own.flatMap(({ profileId, sender }) => [profileId, sender]),
    ...builtIn.flatMap(({ profileId }) => [profileId, profileId.split("-")[0]]),
  ];
  let profileId = idFrom(name);
  for (let number = 2; taken.includes(profileId); number++) profileId = `${idFrom(name)}-${number}`;
  return post("profiles", { ...profile, profileId, name, sender: isSender ? profileId : null });
}

function saveCard(draft, saved) {
  const { settings, feed } = draft;
  const setting = (label, name, how, holder = settings) => {
    const onchange = ({ target }) => {
      holder[name] = target.value.trim();
      draft.changed();
    };
    const control = field(label, null, { value: holder[name], onchange, ...how });
    // A suggestion may bring a currency.
    draft.addEventListener(
      "table",
      () => (control.querySelector("input, select").value = holder[name] ?? ""),
    );
    return control;
  };
  const choices = (none, options, chosen) => [
    ...new Map([["", none], ...(chosen ? [[chosen, chosen]] : []), ...options]),
  ];
  const own = (kind) => Intl.supportedValuesOf(kind).map((name) => [name, name]);
  const takes = (name) => feed.entities.some(({ columns }) => columns.some((column) => column.name === name));
  const hint = saved
    ? "Keep the name to change this mapping, for every job that uses it. Another name saves a new one."
    : "Their next file is recognised by its columns.";
  return card(
    { title: "Save" },
    fields(
      field("Supplier's name", "name", { value: saved?.name, required: true, maxlength: 200, hint }),
      takes("currency") &&
        setting("Currency", "currency", { hint: "Such as EUR, if no column names it.", maxlength: 3 }),
      takes("locationCode") &&
        !draft.shop &&
        setting("Location", "location", { hint: "Its code, if no column names it." }, draft),
      setting("Numbers and dates", "locale", {
        options: choices("Go by the cells", Object.entries(NUMBER_STYLES), settings.locale),
      }),
      setting("Time zone", "timezone", { options: choices("UTC", own("timeZone"), settings.timezone) }),
    ),
    tick("Keep track of what this supplier sends, and protect edits and other suppliers' data from it", {
      name: "isSender",
      checked: saved ? Boolean(saved.sender) : !draft.shop,
    }),
  );
}

/** Fill an element, keeping the keyboard on the control with the same `data-key`, or moving it to `key`. */
function refill(
  element,
  content,
  key = element.contains(document.activeElement) && document.activeElement.dataset.key,
) {
  fill(element, content);
  [...element.querySelectorAll("[data-key]")]
    .find(({ dataset }) => dataset.key === key)
    ?.focus({ preventScroll: true });
}

function editor(draft, saved, query) {
  const [table, rules, problems] = [box("live"), box("live"), box("live")];
  // Results change in place, so that typing is never interrupted.
  let updates = [];
  const view = {
    showing(content) {
      const element = box("live", content());
      updates.push(() => fill(element, content()));
      return element;
    },
    redraw(key) {
      drawRules(key);
      draft.changed();
    },
  };
  function drawRules(key) {
    updates = [];
    const { length } = draft.rules.others;
    const kept =
      length > 0 &&
      muted(
        `This mapping also gives ${count(length, "kind")} of record that cannot be changed here, and keeps them.`,
      );
    refill(
      rules,
      draft.sheet && [columnsCard(draft, view), formulasCard(draft, view), skipCard(draft, view), kept],
      key,
    );
  }
  draft.addEventListener("table", () => {
    refill(table, [tableChoices(draft), fileRows(draft)]);
    drawRules();
    requestAnimationFrame(() => {
      const header = table.querySelector(".header-row");
      // One row above the header stays in sight, to show that there are more.
      header?.closest(".table").scrollTo(0, header.offsetTop - header.offsetHeight);
    });
  });
  draft.addEventListener("results", () => {
    updates.forEach((update) => update());
    const { error, seen, asked } = draft;
    const isFormula = Array.isArray(error?.details) && error.details.some((each) => "position" in each);
    const { records = [], extends: shop } = asked ?? {};
    const lacking = !shop && missingId(records, draft.feed.entities);
    const problem = !error && records.length > 0 && (lacking || seen.problem);
    fill(problems, error && !isFormula && failure(error), problem && notice("warn", null, problem));
  });
  const work = async (chosen) => {
    const { profileId } = await save(draft, saved, chosen);
    // The mapping now holds these.
    const held = { encoding: null, currency: null, locale: null, timezone: null, sender: null, entity: null };
    go("import", { ...query, ...held, profile: profileId });
  };
  const cancel = link(href("import", query), "Cancel", "button");
  return [
    table,
    form({ submit: "Save mapping", work, others: cancel }, rules, problems, saveCard(draft, saved)),
  ];
}

export async function mappingScreen({ query: { jobType, from, ...query } }) {
  const head = { title: "Map columns" };
  const feed = session.feeds.find((each) => each.jobType === jobType && each.entities);
  const [file, profiles, shops] = await Promise.all([
    findUpload(query.upload),
    every("profiles"),
    every("built-in-profiles"),
  ]);
  if (!file || !feed)
    return page(
      head,
      empty("There is no file to map", null, link(href("import"), "Choose a file", "button")),
    );
  const saved = profiles.find(({ profileId }) => profileId === from);
  const shop = shops.find(({ profileId }) => profileId === (saved ? saved.extends : from));
  const given = Object.entries(query).filter(([name]) =>
    ["encoding", "currency", "locale", "timezone"].includes(name),
  );
  const profile = { ...(saved ?? { extends: shop?.profileId }), ...Object.fromEntries(given) };
  const draft = new Draft({ feed, file, parameters: { catalogId: query.catalogId }, profile, shop });
  const content = editor(draft, saved, query);
  await draft.locate({});
  return page({ ...head, note: `${file.fileName} · ${feed.title}` }, content);
}
