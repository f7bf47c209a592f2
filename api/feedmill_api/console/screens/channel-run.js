// What a channel run made: its items, and those that it left out. The run's page and the preview share it.

import { runPath } from "../shared/api.js";
import { box, fill, h } from "../shared/dom.js";
import { count, list, NONE, number, percent } from "../shared/format.js";
import { button, copyField } from "../shared/forms.js";
import { card, code, figures, link, notice, twoLines, unless0 } from "../shared/parts.js";
import { href } from "../shared/place.js";
import { may } from "../shared/session.js";
import { pagedTable, table } from "../shared/table.js";
import { download } from "./run-actions.js";

export const addressField = (url) =>
  copyField("Feed address", url, "Give it to the channel. It needs no login, so anyone who has it can read the feed.");

export function channelOutcome({ result, dryRun, undoOf }) {
  const items = count(result.successRecords, "item");
  const { created, updated, deleted } = result;
  const changes = list([
    created > 0 && `${number(created)} added`,
    updated > 0 && `${number(updated)} changed`,
    deleted > 0 && `${number(deleted)} removed`,
  ]);
  const against = `Against the published file: ${changes || "no change"}.`;
  if (dryRun) return notice("info", "Checked. The published file has not been replaced.", against);
  const tone = result.failedRecords || !result.successRecords ? "warn" : "good";
  if (!result.published) return notice(tone, `Done. The file has ${items}.`);
  const title = undoOf ? `The previous file is up again, with ${items}.` : `Published ${items}.`;
  return [notice(tone, title, against), result.feedUrl && card({}, addressField(result.feedUrl))];
}

export function channelFigures({ result, undoOf }) {
  const { totalRecords: total, successRecords: ready, failedRecords: left } = result;
  const tone = left ? "warn" : "good";
  return figures([
    // Rounded down, so that only a whole catalog is 100% ready.
    !undoOf && ["Ready", total > 0 && percent(Math.floor((1000 * ready) / total) / 10), tone],
    ["Items", number(ready)],
    unless0("Left out", left, "bad"),
    unless0("Not active", result.inactiveItems),
    unless0("Filtered", result.filteredItems),
  ]);
}

export function leftOutCard(run) {
  const { errorCauses: causes } = run.result;
  if (!causes.length) return null;
  const product = ({ name, productId }) => {
    const to = href("catalog/product", { productId, catalogId: run.jobConfig.catalogId });
    return may("viewRecords") ? link(to, name ?? productId) : (name ?? productId);
  };
  const columns = [
    ["Product", (item) => twoLines(product(item), item.skuId)],
    ["Field", (item) => code(item.column), "nowrap"],
    ["Value", (item) => (item.value ? code(item.value) : NONE)],
    ["What to fix", (item) => item.message, "wide"],
  ];
  const items = (cause) =>
    pagedTable({ label: "Items left out", path: `${runPath(run)}/errors`, query: { cause }, columns });
  const shown = box("live", items());
  const byCause = [
    ["Items", (cause) => number(cause.count), "number"],
    ["Field", (cause) => code(cause.column), "nowrap"],
    ["What to fix", (cause) => cause.advice, "rest"],
    ["Actions", (cause) => button("Show", () => fill(shown, items(causes.indexOf(cause)))), "controls"],
  ];
  return card(
    {
      title: "Left out",
      note: "These items break a rule of the channel. The next run lists those that have been corrected.",
      controls: download("Download the list", run, "errorFileUrl"),
    },
    causes.length > 1 && [table("Causes", byCause, causes), h("h3", null, "Item by item")],
    shown,
  );
}
