// Choose a file, see how it is read, and check it. The run's screen then shows the plan and applies it.

import { every, execute, get, jobPath, post, saveReply, upload } from "../shared/api.js";
import { box, fill, h } from "../shared/dom.js";
import { size } from "../shared/format.js";
import { button, field, fields, form, values } from "../shared/forms.js";
import { icon } from "../shared/icons.js";
import { live } from "../shared/live.js";
import { parameterFields } from "../shared/parameters.js";
import { card, failure, folded, muted, page, progress, steps } from "../shared/parts.js";
import { filled, openRun } from "../shared/place.js";
import { feedOf, feedsThat } from "../shared/session.js";
import { preview } from "./import-preview.js";

// A change to one of these changes how the file is read.
const READING = ["profile", "encoding", "entity"];
const USUAL = ["mode", "catalogId"];
const RARE = ["currency", "locationCode", "locale", "timezone", "encoding", "entity", "blankCells", "approval"];
export const IMPORT_OPTIONS = [...USUAL, ...RARE, "profile"];

function dropZone(onFile) {
  const caption = box(
    "",
    h("strong", null, "Drop a file here, or click to choose one"),
    box("muted", "CSV, Excel or a zip. Shopify, WooCommerce, Magento and Akeneo files are recognised."),
  );
  const onchange = () => {
    const [file] = input.files;
    if (!file) return;
    zone.classList.add("chosen");
    fill(caption, h("strong", null, file.name), box("muted", `${size(file.size)} · Drop or choose another`));
    onFile(file);
    // Or the same file, once corrected, could not be chosen again.
    input.value = "";
  };
  // The input covers the zone, so the browser itself takes the drop.
  const input = h("input", { type: "file", "aria-label": "File to import", onchange });
  const zone = box("drop", icon("file"), caption, input);
  return zone;
}

function settings({ job, feed, file, given, seen, profiles, reread }) {
  const required = seen.missingParameters ?? [];
  const usual = [...USUAL, ...RARE.filter((name) => required.includes(name) || given[name])];
  const options = new Map([["", "Go by the headers"], ...profiles.map((one) => [one.profileId, one.name])]);
  if (given.profile && !options.has(given.profile)) options.set(given.profile, given.profile);
  const more = folded(
    "More settings",
    fields(
      field("Column mapping", "profile", { options: [...options], value: given.profile }),
      parameterFields(
        feed,
        RARE.filter((name) => !usual.includes(name)),
        given,
      ),
    ),
    Boolean(seen.error),
  );
  const work = (chosen) => {
    const profile = chosen.profile ?? seen.profile;
    return execute(job, { ...chosen, profile, fileUrl: file.fileUrl, dryRun: true }).then(openRun);
  };
  const element = form(
    { submit: "Check file", work, others: muted("Nothing is written until you apply.") },
    fields(parameterFields(feed, usual, given, { required })),
    more,
  );
  element.addEventListener("change", ({ target }) => {
    Object.assign(given, values(element));
    if (READING.includes(target.name)) reread();
  });
  return card({ title: "Settings" }, element);
}

/** How the job reads an uploaded file, and the form that checks it. */
function reading(job, file, query) {
  const feed = feedOf(job.jobParams.jobType);
  const given = Object.fromEntries(IMPORT_OPTIONS.map((name) => [name, query[name] ?? job.jobParams[name]]));
  const inspect = () =>
    post(`batch-uploads/${file.uploadId}/inspect`, { jobType: feed.jobType, parameters: filled(given) });
  const reread = (changed) => {
    Object.assign(given, changed);
    element.reload();
  };
  const element = live(
    // A file that cannot be read still gets the settings, since one of them may be the cure.
    () => Promise.all([inspect().catch((error) => ({ error })), every("profiles"), { ...given }]),
    ([seen, profiles]) => [
      seen.error ? failure(seen.error) : preview({ feed, seen, profiles, reread }),
      settings({ job, feed, file, given, seen, profiles, reread }),
    ],
  );
  return element;
}

export async function importScreen({ query }) {
  const feeds = feedsThat("import");
  const [about, next] = [box("live"), box("live")];
  let job = await get(jobPath(query.jobId ? query : feeds[0]));
  let latest = null;
  let uploaded = null;

  function draw() {
    const { name, description, entities } = feedOf(job.jobParams.jobType);
    const template = () => saveReply(`feeds/${name}/template`, {}, `${name}-template.xlsx`);
    fill(about, muted(description), entities && button("Download template", template));
    fill(next, uploaded && reading(job, uploaded, query));
  }

  async function onFile(file) {
    const bar = progress("Upload", 0);
    [latest, uploaded] = [file, null];
    fill(next, bar);
    try {
      const made = await upload(file, (share) => (bar.value = share));
      if (latest !== file) return;
      uploaded = made;
      draw();
    } catch (error) {
      if (latest === file) fill(next, failure(error));
    }
  }

  async function onchange({ target }) {
    try {
      job = await get(target.value);
      draw();
    } catch (error) {
      target.value = jobPath(job);
      fill(about, failure(error));
    }
  }

  const jobs = new Map([...feeds.map((each) => [jobPath(each), each.title]), [jobPath(job), job.name]]);
  draw();
  return page(
    { title: "Import", note: "See what a file will change before anything is written." },
    steps(0),
    card(
      {},
      box(
        "lead",
        field("What to import", null, { options: [...jobs], value: jobPath(job), onchange }),
        about,
      ),
      dropZone(onFile),
    ),
    next,
  );
}
