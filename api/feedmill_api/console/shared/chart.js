// A bar for each day.

import { box, h } from "./dom.js";
import { day } from "./format.js";
import { card } from "./parts.js";

/** The least round number that is as large, so that the scale reads well. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((times) => unit * times >= value);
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
    h(
      "div",
      { class: "chart", role: "img", "aria-label": `${title}. ${summary}` },
      box(
        "scale",
        [top, top / 2, 0].map((value) => h("span", null, show(value))),
      ),
      box(days.length > 31 ? "bars many" : "bars", days.map(bar)),
      box(
        "days",
        [days[0], days.at(-1)].map((each) => h("span", null, day(each.date))),
      ),
    ),
  );
}
