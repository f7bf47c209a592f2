// Choose a file, see how it is read, and check it. The run's screen then shows the plan and applies it.

import { every, execute, jobPath, post, saveReply, upload } from "../shared/api.js";
import { box, fill, h } from "../shared/dom.js";
import { list, size } from "../shared/format.js";
import { button, field, fields, form, values } from "../shared/forms.js";
import { icon } from "../shared/icons.js";
import { live } from "../shared/live.js";
import { parameterFields } from "../shared/parameters.js";
import { card, empty, failure, folded, muted, notice, page, progress, steps } from "../shared/parts.js";
import { filled, openRun } from "../shared/place.js";
import { feedOf, feedsThat } from "../shared/session.js";
import { preview } from "./import-preview.js";
import { batchesWithJobs, jobLabel } from "./jobs.js";

// A change to one of these changes how the file is read.
const READING = ["profile", "encoding", "entity"];
const USUAL = ["mode", "catalogId"];
const RARE = [
  "currency",
  "locationCode",
  "locale",
  "timezone",
  "encoding",
  "entity",
  "blankCells",
  "approval",
];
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

/** The jobs that take an uploaded file, by their paths. A ready one may be deleted or switched off. */
async function importJobs() {
  const types = feedsThat("import").map((feed) => feed.jobType);
  const jobs = (await batchesWithJobs()).flatMap((batch) => batch.jobs);
  const usable = jobs.filter((job) => job.status === "ACTIVE" && types.includes(job.jobParams.jobType));
  return new Map(usable.map((job) => [jobPath(job), job]));
}

const HEAD = { title: "Import", note: "See what a file will change before anything is written." };

export async function importScreen({ query }) {
  const jobs = await importJobs();
  if (!jobs.size) {
    return page(
      HEAD,
      empty("No job can import a file", "An administrator can add or switch on one under Jobs."),
    );
  }
  const [about, next] = [box("live"), box("live")];
  // If that job is gone the user chooses another, since its file may not suit any other.
  const wanted = jobPath(query.jobId ? query : feedsThat("import")[0]);
  let job = jobs.get(wanted);
  let latest = null;
  let uploaded = null;

  function draw() {
    if (!job) {
      const gone = query.jobId && `The job “${query.jobId}” has been deleted or switched off. `;
      fill(about, muted(gone, "Choose what the file holds."));
      return fill(next, uploaded && notice("warn", null, "Choose what to import, above."));
    }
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

  function onchange({ target }) {
    job = jobs.get(target.value);
    draw();
  }

  const all = [...jobs.values()];
  const missing = feedsThat("import").filter(
    (feed) => !all.some((one) => one.jobParams.jobType === feed.jobType),
  );
  const options = [
    ...(job ? [] : [["", "Choose…"]]),
    ...all.map((one) => [jobPath(one), jobLabel(one, all)]),
  ];
  draw();
  return page(
    HEAD,
    steps(0),
    card(
      {},
      box("lead", field("What to import", null, { options, value: wanted, onchange }), about),
      missing.length > 0 && muted(`There is no active job for ${list(missing.map((feed) => feed.title))}.`),
      dropZone(onFile),
    ),
    next,
  );
}
