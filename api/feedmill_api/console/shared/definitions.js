// Batches, jobs, schedules and alerts are created, edited and deleted alike.

import { get, post, write } from "./api.js";
import { box } from "./dom.js";
import { idFrom } from "./format.js";
import { asking, changed, field, fields, isGroup, values } from "./forms.js";
import { filled, refresh } from "./place.js";
import { may } from "./session.js";

const nameField = (name) => field("Name", "name", { value: name, required: true, maxlength: 200 });

const withoutBlanks = (body) =>
  Object.fromEntries(
    Object.entries(filled(body)).map(([name, value]) => [
      name,
      isGroup(value) ? filled(value) : value,
    ]),
  );

/** `path` gives the list's route from the form's values. `more` gives the fields beyond the name and id. */
export function createButton({ noun, id = `${noun}Id`, path, more, style }) {
  const idField = () =>
    field("ID", id, { placeholder: "From the name", hint: "It cannot be changed later." });
  return (
    may("createBatch") &&
    asking(`New ${noun}`, {
      title: `New ${noun}`,
      submit: `Create ${noun}`,
      style,
      content: async () => [fields(nameField(), idField()), await more()],
      work: ({ parent, ...given }) =>
        post(path(parent), { ...withoutBlanks(given), [id]: given[id] ?? idFrom(given.name) }).then(refresh),
    })
  );
}

/** A button that asks, and then deletes what is at `path`. `content` says what is lost. */
export const deleteButton = (text, path, title, content) =>
  may("deleteBatch") && asking(text, { title, content, danger: true, work: () => write("DELETE", path).then(refresh) });

/** Saves only what was changed, so that another user's edit stays. `loss` says what deleting does. */
export function editButton({ noun, path, record, more, loss }) {
  const remove = () =>
    deleteButton("Delete", path, `Delete the ${noun} “${record.name}”?`, `${loss} Past runs stay in the history.`);
  let before;
  const content = async () => {
    const present = await get(path);
    const inside = box("contents", nameField(present.name), await more(present));
    before = values(inside);
    return inside;
  };
  return (
    may("updateBatch") &&
    asking(noun === "batch" ? "Edit batch" : "Edit", {
      title: `Edit ${noun}`,
      submit: "Save",
      content,
      others: remove,
      work: (given) => write("PATCH", path, changed(given, before)).then(refresh),
    })
  );
}
