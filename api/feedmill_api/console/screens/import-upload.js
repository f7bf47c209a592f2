// An uploaded file, as the Import and Map columns screens both look at it.

import { get, post, upload } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { muted } from "../shared/parts.js";
import { filled } from "../shared/place.js";

// This tab's own uploads, which the user may lack the privilege to read back.
const uploads = new Map();

export async function uploadFile(file, onProgress) {
  const made = await upload(file, onProgress);
  uploads.set(made.uploadId, made);
  return made;
}

/** The upload that an address names, or null if it is gone. */
export const findUpload = async (id) =>
  id ? (uploads.get(id) ?? get(`batch-uploads/${encodeURIComponent(id)}`).catch(() => null)) : null;

export const inspect = (file, { jobType }, { parameters, ...body }) =>
  post(`batch-uploads/${file.uploadId}/inspect`, { jobType, parameters: filled(parameters), ...body });

export const firstRows = (file, encoding) => get(`batch-uploads/${file.uploadId}/first-rows`, { encoding });

/** The file's own words under each encoding that could be its own. Null if it is plainly UTF-8. */
export function encodingChoices({ encodings }, chosen, choose) {
  if (encodings.every(({ encoding }) => encoding === "utf-8")) return null;
  const choice = ({ encoding, title, sample }) =>
    h(
      "label",
      { class: "tick" },
      h("input", {
        type: "radio",
        name: "encodingChoice",
        "data-key": `encoding ${encoding}`,
        checked: encoding === chosen,
        onchange: () => choose(encoding),
      }),
      h("span", null, h("bdi", null, sample), " ", muted(title)),
    );
  return h(
    "fieldset",
    { class: "encodings" },
    h("legend", null, "Which of these is spelt correctly?"),
    h("div", null, encodings.map(choice)),
  );
}
