// Choose a file, see how it is read, and check it. The run's screen then shows the plan and applies it.

import { every, execute, jobPath, saveReply } from "../shared/api.js";
import { box, fill, h } from "../shared/dom.js";
import { list, size } from "../shared/format.js";
import { button, field, fields, form } from "../shared/forms.js";
import { icon } from "../shared/icons.js";
import { live } from "../shared/live.js";
import { parameterFields } from "../shared/parameters.js";
import { actions, card, empty, failure, folded, link, muted, notice } from "../shared/parts.js";
import { page, progress, steps } from "../shared/parts.js";
import { href, keepQuery, openRun } from "../shared/place.js";
import { feedOf, feedsThat } from "../shared/session.js";
import { preview } from "./import-preview.js";
import { encodingChoices, findUpload, firstRows, inspect, uploadFile } from "./import-upload.js";
import { allJobs, jobLabel } from "./jobs.js";

// A change to one of these changes how the file is read.
const READING = ["profile", "encoding", "entity", "recordPath"];
// These describe one file and its sender. The others stay when another file is dropped.
const OF_ONE_FILE = [...READING, "currency", "locale", "timezone", "sender", "priority", "onMissing"];
const USUAL = ["mode", "catalogId"];
const RARE = [
  ...["currency", "locationCode", "locale", "timezone", "encoding", "entity", "recordPath", "blankCells"],
  ...["sender", "priority", "onMissing", "onUnknown", "approval"],
];
export const IMPORT_OPTIONS = [...USUAL, ...RARE, "profile"];
// As a `profile`: no saved one, although some would fit. No id has a colon.
const NO_MAPPING = ":none";

function dropZone(onFile, uploaded) {
  const caption = box(
    "",
    h("strong", null, "Drop a file here, or click to choose one"),
    box("muted", "CSV, Excel, OpenDocument, XML, JSON or Parquet, also zipped or gzipped."),
    box("muted", "Files from Shopify, WooCommerce, Magento, Akeneo and other shops are recognised."),
  );
  const name = (fileName, fileSize) => {
    zone.classList.add("chosen");
    fill(caption, h("strong", null, fileName), box("muted", `${size(fileSize)} · Drop or choose another`));
  };
  const onchange = () => {
    const [file] = input.files;
    if (!file) return;
    name(file.name, file.size);
    onFile(file);
    // Or the same file, once corrected, could not be chosen again.
    input.value = "";
  };
  // The input covers the zone, so the browser itself takes the drop.
  const input = h("input", { type: "file", "aria-label": "File to import", onchange });
  const zone = box("drop", icon("file"), caption, input);
  if (uploaded) name(uploaded.fileName, uploaded.fileSize);
  return zone;
}

function settings({ job, feed, file, given, encoding, seen, profiles, choose }) {
  const required = seen.missingParameters ?? [];
  const isChosen = (name) => given[name] && (name !== "encoding" || given.encoding === encoding);
  // With a supplier's file, what becomes of the items that it has dropped is an everyday choice.
  const sender = given.sender || profiles.find(({ profileId }) => profileId === seen.profile)?.sender;
  const isInView = (name) => required.includes(name) || isChosen(name) || (sender && name === "onMissing");
  const usual = [...USUAL, ...RARE.filter(isInView)];
  const options = new Map([
    ["", "Go by the headers"],
    ...(job.jobParams.profile ? [] : [[NO_MAPPING, "No saved mapping"]]),
    ...profiles.map((one) => [one.profileId, one.name]),
  ]);
  if (given.profile && !options.has(given.profile)) options.set(given.profile, given.profile);
  const more = folded(
    "More settings",
    fields(
      field("Column mapping", "profile", { options: [...options], value: given.profile }),
      parameterFields(
        feed,
        RARE.filter((name) => !usual.includes(name)),
        { ...given, encoding: null },
      ),
    ),
  );
  const work = (chosen) => {
    const profile = chosen.profile && chosen.profile !== NO_MAPPING ? chosen.profile : seen.profile;
    const reading = { profile, encoding: chosen.encoding ?? encoding, fileUrl: file.fileUrl };
    return execute(job, { ...chosen, ...reading, dryRun: true }).then(openRun);
  };
  const element = form(
    { submit: "Check file", work, others: muted("Nothing is written until you apply.") },
    fields(parameterFields(feed, usual, given, { required })),
    more,
  );
  element.addEventListener("change", ({ target }) => choose({ [target.name]: target.value.trim() }));
  return card({ title: "Settings" }, element);
}

/** Where the headers alone do not say whose file it is, a wrong guess would give wrong prices. */
function whoseFile({ seen, profiles, choose }, mapAnew) {
  const option = (id) =>
    button(profiles.find(({ profileId }) => profileId === id)?.name ?? id, () => choose({ profile: id }));
  const plain = seen.recognised && `Nobody's: read it as ${seen.title ?? "Feedmill's own columns"}`;
  return card(
    { title: "Whose file is this?", note: "Its columns can be read in more than one way." },
    actions(
      seen.savedProfiles.map(option),
      plain && button(plain, () => choose({ profile: NO_MAPPING })),
      mapAnew,
    ),
  );
}

/** How the job reads an uploaded file, and the form that checks it. `chosen` is what the address holds. */
function reading(job, file, chosen, keep) {
  const feed = feedOf(job.jobParams.jobType);
  const given = Object.fromEntries(IMPORT_OPTIONS.map((name) => [name, chosen[name] ?? job.jobParams[name]]));
  const choose = (changed) => {
    Object.assign(given, changed);
    keep(changed);
    if (READING.some((name) => name in changed)) element.reload();
  };
  let raw;
  const load = async () => {
    raw ??= await firstRows(file);
    // A file that was saved again as UTF-8 would be garbled by the encoding of the last one.
    const encoding = raw.encodings[0]?.encoding === "utf-8" ? "utf-8" : given.encoding;
    const useSaved = given.profile !== NO_MAPPING;
    const parameters = { ...given, encoding, profile: useSaved ? given.profile : null };
    // A file that cannot be read still gets the settings, since one of them may be the cure.
    const seen = inspect(file, feed, { parameters, useSaved }).catch((error) => ({ error }));
    return Promise.all([seen, every("profiles"), encoding, { ...given }]);
  };
  const draw = ([seen, profiles, encoding]) => {
    const state = { job, feed, file, given, encoding, seen, profiles, choose };
    const mapping = (text, from, style = "") => {
      const address = () => href("import/mapping", { ...chosen, encoding, jobType: feed.jobType, from });
      // Settings may be typed after the link is drawn.
      const control = feed.entities && link(address(), text, `button ${style}`);
      control?.addEventListener("click", () => (control.href = address()));
      return control;
    };
    const savedProfiles = seen.savedProfiles ?? [];
    if (savedProfiles.length && !savedProfiles.includes(seen.profile))
      return [whoseFile(state, mapping("A new supplier's")), preview(state)];
    const isSaved = profiles.some(({ profileId }) => profileId === seen.profile);
    const controls = seen.error
      ? mapping("Map columns", given.profile, "primary")
      : mapping(isSaved ? "Change mapping" : "Map columns", seen.profile, seen.recognised ? "" : "primary");
    const spelling =
      (seen.error || encoding) && encodingChoices(raw, encoding, (one) => choose({ encoding: one }));
    const isUnread = seen.error && spelling && !encoding;
    return [
      spelling && card({ title: "How the file is written", controls: isUnread && controls }, spelling),
      !isUnread && (seen.error ? failure(seen.error, controls) : preview(state, controls)),
      !isUnread && settings(state),
    ];
  };
  const element = live(load, draw);
  return element;
}

/** The jobs that take an uploaded file, by their paths. A ready one may be deleted or switched off. */
async function importJobs() {
  const types = feedsThat("import").map((feed) => feed.jobType);
  const jobs = await allJobs();
  const usable = jobs.filter((job) => job.status === "ACTIVE" && types.includes(job.jobParams.jobType));
  return new Map(usable.map((job) => [jobPath(job), job]));
}

const HEAD = { title: "Import", note: "See what a file will change before anything is written." };

export async function importScreen({ query }) {
  const [jobs, earlier] = await Promise.all([importJobs(), findUpload(query.upload)]);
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
  let uploaded = earlier;
  // The address holds the upload and the settings, so that Back and a reload return to them.
  const chosen = { ...query };
  const keep = (changed) => {
    Object.assign(chosen, changed);
    if (about.isConnected) keepQuery(chosen);
  };

  function draw() {
    if (!job) {
      const gone = query.jobId && `The job “${query.jobId}” has been deleted or switched off. `;
      fill(about, muted(gone, "Choose what the file holds."));
      return fill(next, uploaded && notice("warn", null, "Choose what to import, above."));
    }
    const { name, description, entities } = feedOf(job.jobParams.jobType);
    const template = () => saveReply(`feeds/${name}/template`, {}, `${name}-template.xlsx`);
    fill(about, muted(description), entities && button("Download template", template));
    fill(next, uploaded && reading(job, uploaded, chosen, keep));
  }

  async function onFile(file) {
    const bar = progress("Upload", 0);
    if (uploaded) keep(Object.fromEntries([...OF_ONE_FILE, "upload"].map((name) => [name, null])));
    [latest, uploaded] = [file, null];
    fill(next, bar);
    try {
      const made = await uploadFile(file, (share) => (bar.value = share));
      if (latest !== file) return;
      uploaded = made;
      keep({ upload: made.uploadId });
      draw();
    } catch (error) {
      if (latest === file) fill(next, failure(error));
    }
  }

  function onchange({ target }) {
    job = jobs.get(target.value);
    // The other job has settings of its own.
    const cleared = IMPORT_OPTIONS.filter((name) => name !== "encoding").map((name) => [name, null]);
    keep({ ...Object.fromEntries(cleared), batchId: job?.batchId, jobId: job?.jobId });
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
      dropZone(onFile, uploaded),
    ),
    next,
  );
}
