// Charts: a bar for each day, and steps over time.

import { box, h } from "./dom.js";
import { day, moment } from "./format.js";
import { card } from "./parts.js";

/** The least round number that is as large, so that the scale reads well. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((times) => unit * times >= value);
}

function frame(label, scale, plot, ends) {
  const spans = (texts) => texts.map((text) => h("span", null, text));
  const parts = [box("scale", spans(scale)), plot, box("days", spans(ends))];
  return h("div", { class: "chart", role: "img", "aria-label": label }, parts);
}

export function barChart(title, days, name, show, tone = () => "") {
  const top = roundUp(Math.max(1, ...days.map((each) => each[name] ?? 0)));
  const says = (each) => `${day(each.date)}: ${show(each[name])}`;
  const bar = (each) => {
    const filled = box(`bar ${tone(each[name])}`);
    // A zero still shows, unlike a day with no runs.
    if (each[name] != null) filled.style.height = `max(2px, ${(100 * each[name]) / top}%)`;
    return h("div", { title: says(each) }, filled);
  };
  const summary = days
    .filter((each) => each[name] != null)
    .map(says)
    .join(", ");
  return card(
    { title },
    frame(
      `${title}. ${summary}`,
      [top, top / 2, 0].map((value) => show(value)),
      box(days.length > 31 ? "bars many" : "bars", days.map(bar)),
      [days[0], days.at(-1)].map((each) => day(each.date)),
    ),
  );
}

/** `steps` are `{ at, amount }`, oldest first. Each lasts until the next, and what is to come is dashed. */
export function stepChart(title, steps, show) {
  const [now, start] = [Date.now(), steps[0].at];
  const last = Math.max(now, steps.at(-1).at);
  const end = last + Math.max((last - start) / 8, 60_000);
  const top = roundUp(Math.max(0.01, ...steps.map(({ amount }) => amount ?? 0)));
  const says = ({ at, amount }) => `From ${moment(at)}: ${show(amount)}`;
  const step = (each, at) => {
    const filled = each.amount != null && box(each.at > now ? "bar future" : "bar");
    if (filled) filled.style.height = `${(100 * each.amount) / top}%`;
    const span = h("div", { title: says(each) }, filled);
    span.style.flexGrow = (100 * ((steps[at + 1]?.at ?? end) - each.at)) / (end - start);
    return span;
  };
  return frame(
    `${title}. ${steps.map(says).join(", ")}`,
    [top, top / 2, 0].map((value) => show(value)),
    box("bars steps-plot", steps.map(step)),
    [start, end].map((time) => moment(time)),
  );
}
