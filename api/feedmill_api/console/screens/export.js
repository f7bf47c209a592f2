// Export a catalog or the inventory.

import { execute, get, jobPath } from "../shared/api.js";
import { box, h } from "../shared/dom.js";
import { instant, words } from "../shared/format.js";
import { field, fields, form, tick } from "../shared/forms.js";
import { parameterFields } from "../shared/parameters.js";
import { card, empty, page, tabs } from "../shared/parts.js";
import { href, openRun } from "../shared/place.js";
import { RUN_COLUMNS, runPace } from "../shared/runs.js";
import { feedsThat } from "../shared/session.js";
import { pagedTable } from "../shared/table.js";
import { download } from "./run-actions.js";

const FILE = [
  "File",
  (run) => run.result?.downloadUrl && download("Download", run, "downloadUrl"),
  "controls",
];

function exportForm(feed) {
  const entities = feed.entities ?? [];
  const work = ({ sheets: ticked = {}, locale, since, ...rest }) => {
    const sheets = Object.keys(ticked).filter((name) => ticked[name]);
    if (!sheets.length) throw new Error("Choose at least one sheet.");
    return execute(feed, { ...rest, since: instant(since), exportConfig: { sheets, locale } }).then(openRun);
  };
  const translated = entities.some(({ columns }) => columns.some((column) => column.translated));
  return form(
    { submit: "Export", work },
    h(
      "fieldset",
      null,
      h("legend", null, "Sheets"),
      box(
        "ticks",
        entities.map(({ name }) => tick(words(name), { name: `sheets.${name}`, checked: true })),
      ),
    ),
    fields(
      parameterFields(feed, ["format", "catalogId"]),
      translated &&
        field("Locale", "locale", {
          placeholder: "All",
          hint: "Such as fr-FR, to leave out other translations.",
        }),
      field("Changed since", "since", { type: "date", hint: "Leave blank for every record." }),
    ),
  );
}

/** The form runs the feed's ready job, which may have been deleted. */
async function formOrAdvice(feed) {
  const deleted = await get(jobPath(feed)).then(
    () => false,
    (error) => error.status === 404,
  );
  const advice = `To bring it back, create a batch and a job under Jobs, both with the ID ${feed.jobId}.`;
  return deleted ? empty("This export's job has been deleted", advice) : exportForm(feed);
}

export async function exportScreen({ query }) {
  const feeds = feedsThat("export").filter((feed) => !feed.channels);
  const feed = feeds.find(({ name }) => name === query.feed) ?? feeds[0];
  const tab = (each) => [words(each.name), href("export", { feed: each.name }), each === feed];
  return page(
    {
      title: "Export",
      note: "Every export can be edited and imported again.",
      controls: tabs(feeds.map(tab)),
    },
    card({ title: feed.title, note: feed.description }, await formOrAdvice(feed)),
    card(
      { title: "Recent exports" },
      pagedTable({
        label: "Recent exports",
        path: "runs",
        query: { batchId: feed.batchId },
        columns: [...RUN_COLUMNS, FILE],
        none: empty("No exports yet", "Their files will be listed here."),
        pace: runPace,
      }),
    ),
  );
}
