// Fix a file's column mapping, and save it as a profile.

import { every, post, write } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { idFrom, words } from "../shared/format.js";
import { asking, field, fields } from "../shared/forms.js";
import { folded } from "../shared/parts.js";
import { filled } from "../shared/place.js";

// The import screen asks for these where no column holds them.
const ASKED = ["currency", "locationCode"];

const choices = (none, names) => [["", none], ...names.filter(Boolean).map((name) => [name, name])];

/** For a shop's format: which of its columns each of the file's headers is. */
async function headerEditor(profile, sheet) {
  const format = (await every("built-in-profiles")).find(({ profileId }) => profileId === profile.extends);
  const renamed = profile.headers ?? {};
  const open = sheet.columns.filter(({ header, mapsTo }) => header && (renamed[header] || !mapsTo.length));
  const options = choices("Leave as it is", [...new Set([...format.columns, ...Object.values(renamed)])]);
  const chooser = ({ header }, at) => field(header, `to.${at}`, { options, value: renamed[header] });
  // A saved profile keeps every header that it had, so one that is no longer renamed maps to itself.
  const entry = (header, chosen) => [header, chosen ?? (renamed[header] && header)];
  return {
    content: [
      h("p", null, `Say which column of ${format.name} each of these is.`),
      fields(open.map(chooser)),
    ],
    read: ({ to }) => ({
      headers: filled(Object.fromEntries(open.map(({ header }, at) => entry(header, to[at])))),
    }),
  };
}

function recordOf(entity, before, chosen) {
  if (!Object.values(chosen).some(Boolean)) return null;
  const rules = { ...before?.fields };
  for (const { name, required } of entity.columns) {
    const { column, ...rest } = rules[name] ?? {};
    if (chosen[name])
      rules[name] = { ...rest, column: chosen[name] === column?.[0] ? column : [chosen[name]] };
    else if (rest.constant || rest.default || rest.defaultColumn?.length) rules[name] = rest;
    else rules[name] = required && ASKED.includes(name) ? { parameter: name } : null;
  }
  return { ...before, entity: entity.name, fields: filled(rules) };
}

/** For any other file: which column fills each field. */
function fieldEditor(profile, sheet, entities) {
  const recordFor = ({ name }) => profile.records.find(({ entity }) => entity === name);
  const options = choices(
    "Not in the file",
    sheet.columns.map(({ header }) => header),
  );
  const section = (entity) => {
    const chooser = ({ name }) =>
      field(`${words(name)}${entity.key.includes(name) ? " (key)" : ""}`, `${entity.name}.${name}`, {
        options,
        value: recordFor(entity)?.fields[name]?.column?.[0],
      });
    return folded(words(entity.name), fields(entity.columns.map(chooser)), Boolean(recordFor(entity)));
  };
  const untouched = profile.records.filter((record) => !entities.map(recordFor).includes(record));
  const edited = (chosen) =>
    entities.map((entity) => recordOf(entity, recordFor(entity), chosen[entity.name]));
  return {
    content: [
      h("p", null, "Choose the column that fills each field."),
      [...entities.filter(recordFor), ...entities.filter((each) => !recordFor(each))].map(section),
    ],
    read: (chosen) => ({ records: [...edited(chosen).filter(Boolean), ...untouched] }),
  };
}

/** What a file in our own columns amounts to, as a profile's records. */
function ownRecords({ entity, columns }) {
  const rule = ({ header, mapsTo }) =>
    mapsTo.map((to) => [to.slice(entity.length + 1), { column: [header] }]);
  return entity ? [{ entity, fields: Object.fromEntries(columns.flatMap(rule)) }] : [];
}

export function mappingButton({ feed, seen, profiles, reread }) {
  const [sheet, another] = seen.sheets;
  const saved = profiles.find(({ profileId }) => profileId === seen.profile);
  if (another || !feed.entities) return null;
  const known = seen.profile ? { extends: seen.profile } : { records: ownRecords(sheet) };
  const profile = saved ?? seen.suggestedProfile ?? known;
  let editor;
  const content = async () => {
    editor = profile.extends
      ? await headerEditor(profile, sheet)
      : fieldEditor(profile, sheet, feed.entities);
    const hint = saved
      ? "Every job that uses this mapping changes too."
      : "Files like this one will use it.";
    return [
      field("Name of the mapping", "name", { value: saved?.name, required: true, hint }),
      editor.content,
    ];
  };
  const work = async (chosen) => {
    const body = { name: chosen.name, ...editor.read(chosen) };
    const profileId = saved?.profileId ?? idFrom(chosen.name);
    if (saved) await write("PATCH", `profiles/${profileId}`, body);
    else await post("profiles", { ...profile, ...body, profileId });
    reread({ profile: profileId });
  };
  const style = seen.recognised ? null : "primary";
  return asking("Map columns", { title: "Map columns", submit: "Save mapping", style, content, work });
}
