// Content that has to be fetched: its loading and error states, and keeping it fresh.

import { fill, h } from "./dom.js";
import { failure } from "./parts.js";

// Links are signed afresh at each read, which is no change.
const unsigned = (name, value) => (/Url$|^outputFiles$/.test(name) ? Boolean(value) : value);
const stamp = (data) => (data instanceof Node ? data : JSON.stringify(data, unsigned));

/**
 * An element that shows `draw(await load())`. While it is on the page, it loads again after the
 * seconds that `pace` gives for the data, if any. Its `reload` does so at once.
 */
export function live(load, draw = (element) => element, pace = () => null) {
  const element = h("div", { class: "live" }, h("div", { class: "loading", role: "status" }, "Loading…"));
  let latest = 0;
  let shown = null;
  let seconds;

  element.reload = async () => {
    const turn = ++latest;
    try {
      const data = await load();
      if (turn !== latest || !element.isConnected) return;
      if (shown !== (shown = stamp(data))) fill(element, draw(data));
      seconds = pace(data);
    } catch (error) {
      if (turn !== latest) return;
      shown = null;
      fill(element, failure(error, h("button", { type: "button", onclick: element.reload }, "Try again")));
    }
    const wake = () => {
      if (turn !== latest || !element.isConnected) return;
      if (document.hidden) document.addEventListener("visibilitychange", wake, { once: true });
      else element.reload();
    };
    if (seconds) setTimeout(wake, seconds * 1000);
  };
  element.reload();
  return element;
}
