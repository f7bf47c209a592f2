// Set up a channel's feed, and see its first items before anything is published.

import { batchPath, execute, get, jobPath, post, runPath, write } from "../shared/api.js";
import { chainFields } from "../shared/chain-fields.js";
import { box, fill } from "../shared/dom.js";
import { literal } from "../shared/edits.js";
import { idFrom, OWN_ZONE } from "../shared/format.js";
import { button, changed, field, fields, form, suggestions, tick, values } from "../shared/forms.js";
import { live } from "../shared/live.js";
import { actions, bullets, card, failure, folded, muted, notice, page, tabs } from "../shared/parts.js";
import { filled, go, href, openRun } from "../shared/place.js";
import { remoteFileFields } from "../shared/remote-files.js";
import { isActive } from "../shared/runs.js";
import { feedOf, may } from "../shared/session.js";
import { table } from "../shared/table.js";
import { channelFigures, leftOutCard } from "./channel-run.js";
import { allJobs } from "./jobs.js";
import { download } from "./run-actions.js";

const TIMES = [
  ["cron(0 2 * * ? *)", "Every day at 02:00"],
  ["rate(6 hours)", "Every 6 hours"],
  ["rate(1 hour)", "Every hour"],
  ["", "Only when started"],
];
const FIRST_COLUMNS = { sku: "[skuId]", name: "[name]", price: "[price]" };
const FIRST_ITEMS = 5;
// Otherwise the channel would show the wrong price from a sale's start or end until the next scheduled run.
const NEW_JOB = { jobParams: { onSaleChange: true } };

/** The pattern `https://a.example/{skuId}` is the formula `"https://a.example/" & ENCODEURL([skuId])`. */
function linkFormula(pattern) {
  const part = (text, at) => (at % 2 ? `ENCODEURL([${text}])` : text && literal(text));
  return pattern.split(/\{(.+?)\}/).map(part).filter(Boolean).join(" & ");
}

/** Null for a formula that no pattern gives. */
function linkPattern(formula = "") {
  const part = /"([^"]*)"(?: & )?|ENCODEURL\(\[(.+?)\]\)(?: & )?/g;
  const pattern = formula.replace(part, (_, text, name) => text ?? `{${name}}`);
  return linkFormula(pattern) === formula ? pattern : null;
}

/** Rows of a column's name and its formula. The element's `read` gives them as an object. */
function columnsEditor(channel, given) {
  const rows = box("stack");
  const add = ([name, formula] = []) => {
    const row = fields(
      field("Column", null, { value: name, list: "channel-fields" }),
      field("Formula", null, { value: formula, spellcheck: "false" }),
      actions(button("Remove", () => row.remove(), "quiet")),
    );
    row.classList.add("formula-row");
    rows.append(row);
    return row;
  };
  Object.entries(given).forEach(add);
  const columns = feedOf("CHANNEL_EXPORT").itemColumns.map((name) => `[${name}]`);
  const element = box(
    "stack",
    muted(`Formulas may use ${columns.join(", ")}, [attr.color] and [option.Size].`),
    rows,
    actions(button("Add a column", () => add().querySelector("input").focus())),
    suggestions("channel-fields", channel.fields.map(({ name }) => name)),
  );
  element.read = () => {
    const texts = (row) => [...row.querySelectorAll("input")].map((one) => one.value.trim());
    const pairs = [...rows.children].map(texts);
    if (pairs.some(([name, formula]) => !name !== !formula)) {
      throw new Error("Each column needs a name and a formula.");
    }
    return Object.fromEntries(pairs.filter(([name]) => name));
  };
  return element;
}

function settings(channel, given) {
  const setting = (label, name, how) => field(label, `jobParams.${name}`, { value: given[name], ...how });
  return fields(
    setting("Format", "format", { options: channel.formats.map((format) => [format, format.toUpperCase()]) }),
    setting("Currency", "currency", { placeholder: "The catalog's", hint: "Needed if it has several." }),
    setting("Price list", "priceListId", { placeholder: "The default list" }),
    setting("Language", "locale", { placeholder: "Not translated", hint: "Such as fr-FR." }),
    setting("Stock of", "locationCodes", { placeholder: "All locations", hint: "Such as NORTH, SOUTH." }),
    setting("Catalog", "catalogId", { placeholder: "master" }),
    channel.name === "woocommerce" &&
      setting("Largest file, in MB", "maxMegabytes", { hint: "The shop's import page shows its limit." }),
  );
}

async function firstItems(run) {
  const { items } = await get(`${runPath(run)}/changes`, { pageSize: FIRST_ITEMS });
  const names = new Set(items.flatMap((item) => item.fields.map(({ name }) => name)));
  const column = (name) => [name, (item) => item.fields.find((one) => one.name === name)?.after, "cell"];
  return box("live", table("First items", [...names].map(column), items));
}

function preview({ runRequestId }) {
  const draw = (run) => {
    if (isActive(run)) return notice("info", "Reading the catalog. Nothing is being published.");
    if (run.status !== "COMPLETED") return notice("bad", "The preview failed", run.errorMessage);
    const { warnings, successRecords } = run.result;
    const controls = download("Download the file", run, "downloadUrl");
    return [
      channelFigures(run),
      warnings.length > 0 && notice("warn", null, bullets(warnings)),
      successRecords > 0 && card({ title: "First items", controls }, live(() => firstItems(run))),
      leftOutCard(run),
    ];
  };
  return live(() => get(`runs/${runRequestId}`), draw, (run) => isActive(run) && 1);
}

function create(feed, name, jobParams) {
  const body = { jobId: idFrom(name), name, jobParams: filled(jobParams) };
  return post(`${batchPath(feed)}/jobs`, body).catch((error) => {
    throw error.status === 409 ? new Error("Name: Another feed has this name.") : error;
  });
}

/** An earlier try may have made the schedule. */
function schedule(job, repeatInterval) {
  const body = { scheduleId: job.jobId, name: job.name, repeatInterval, timezone: OWN_ZONE };
  return post(`${jobPath(job)}/schedules`, body).catch((error) => {
    if (error.status !== 409) throw error;
  });
}

/** With a job's ids in the query it edits that job. Without the privilege to save, it only makes a file. */
export async function channelForm({ query }) {
  const feed = feedOf("CHANNEL_EXPORT");
  const job = query.jobId ? await get(jobPath(query)) : null;
  const jobs = await allJobs();
  const given = job?.jobParams ?? {};
  const chosen = (given.channel ?? query.channel)?.toLowerCase();
  const channel = feed.channels.find(({ name }) => name === chosen) ?? feed.channels[0];
  const saves = may(job ? "updateBatch" : "createBatch");

  const custom = channel.name === "custom";
  const columns = { ...(given.fields ?? (custom && FIRST_COLUMNS)) };
  const pattern = channel.fields.some(({ name }) => name === "link") ? linkPattern(columns.link) : null;
  if (pattern !== null) delete columns.link;
  const saved = pattern;
  const editor = columnsEditor(channel, columns);
  const inside = box(
    "contents",
    saves &&
      fields(
        field("Name", "name", { value: job?.name ?? channel.title, required: true, maxlength: 200 }),
        !job && field("Publish", "repeatInterval", { options: TIMES, value: TIMES[0][0] }),
      ),
    pattern !== null &&
      field("Product links", "pattern", {
        value: pattern,
        placeholder: "https://shop.example/products/{productId}",
        hint: "With {productId}, {skuId} or one such as {attr.slug}. If blank, the attribute link is used.",
      }),
    settings(channel, given),
    field("Only items where", "jobParams.where", {
      value: given.where,
      hint: 'A formula, such as AND([inStock], [brand] <> "Acme").',
    }),
    folded(custom ? "Columns" : "Add or replace columns", editor, Object.keys(columns).length > 0),
    tick("Compress the file with gzip", { name: "jobParams.gzip", checked: given.gzip }),
    saves && [chainFields(feed, job ?? NEW_JOB, jobs), remoteFileFields(feed, given, "jobParams")],
  );
  const read = () => {
    const { pattern, jobParams, ...rest } = values(inside);
    if (pattern !== saved && pattern && !/^https?:\/\/.*\{.+\}/i.test(pattern)) {
      throw new Error("Product links: Start with https://, and include a part such as {productId}.");
    }
    const all = { ...(pattern && { link: linkFormula(pattern) }), ...editor.read() };
    return { ...rest, jobParams: { ...jobParams, fields: all } };
  };
  let before = read();
  // A new feed whose job is saved. If scheduling or starting it failed, the next try goes on from there.
  let made;

  const result = box("live");
  const showPreview = async () => {
    const chained = { after: null, onSaleChange: null, deliverTo: null };
    const parameters = { ...read().jobParams, ...chained, channel: channel.name, publish: false };
    fill(result, await execute(feed, filled(parameters)).then(preview, failure));
    result.scrollIntoView({ block: "nearest" });
  };
  const save = async () => {
    if (job) return write("PATCH", jobPath(job), changed(read(), before)).then(() => go("channels"));
    const { repeatInterval, ...body } = read();
    if (made) await write("PATCH", jobPath(made), changed(body, before));
    made ??= await create(feed, body.name, { ...body.jobParams, channel: channel.name });
    before = body;
    if (repeatInterval) await schedule(made, repeatInterval);
    return may("executeBatch") ? execute(made, {}).then(openRun) : go("channels");
  };
  const others = may("executeBatch") && button("Preview", showPreview);
  const how = saves ? { submit: job ? "Save" : "Save and publish", work: save, others } : null;
  const tab = (each) => [each.title, href("channels/edit", { channel: each.name }), each === channel];
  return page(
    {
      title: job?.name ?? "New feed",
      note: saves ? channel.title : "You can make the file. Publishing it needs the role operations.",
    },
    !job && tabs(feed.channels.map(tab)),
    card({}, form(how ?? { submit: "Preview", work: showPreview }, inside)),
    result,
  );
}
