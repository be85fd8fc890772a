// The figures of some sandboxes, each over a bar chart of its history.

import { el, write } from "./dom.js";
import { bytes, clock, count, money, roughly } from "./text.js";

/** @import {Measure, Sandbox, Series, Totals} from "./api.js" */

const SVG = "http://www.w3.org/2000/svg";
const FEWEST_BUCKETS = 30;
const MOST_BUCKETS = 60;
const HEIGHT = 100;
/** @type {Measure[]} */
const MEASURES = ["requests", "refused", "bytes", "tokens"];

/**
 * Adds series up in buckets that end with the latest. The coarsest sets the step.
 * @param {Series[]} all
 * @returns {Series}
 */
function combined(all) {
  const some = all.filter((series) => series.requests.length > 0);
  const step = Math.max(1000, ...some.map((series) => series.step));
  const end = Math.max(0, ...some.map((series) => series.start + series.step * series.requests.length));
  const span = end - Math.min(end, ...some.map((series) => series.start));
  const buckets = Math.min(MOST_BUCKETS, Math.max(FEWEST_BUCKETS, Math.ceil(span / step)));
  const start = end - step * buckets;
  const zeros = () => new Array(buckets).fill(0);
  const sum = { start, step, requests: zeros(), refused: zeros(), bytes: zeros(), tokens: zeros() };
  for (const series of some) {
    for (const measure of MEASURES) {
      series[measure].forEach((value, index) => {
        const bucket = Math.floor((series.start + index * series.step - start) / step);
        if (bucket >= 0) sum[measure][bucket] += value;
      });
    }
  }
  return sum;
}

/**
 * @param {number[]} values
 * @param {number} peak
 */
function bars(values, peak) {
  const bar = (/** @type {number} */ value, /** @type {number} */ index) =>
    value > 0 ? `M${index} ${HEIGHT}v-${Math.max(5, (HEIGHT * value) / peak).toFixed(1)}h.75V${HEIGHT}z` : "";
  return values.map(bar).join("");
}

/**
 * @param {string} title
 * @param {Measure[]} measures Those after the first are parts of it.
 * @param {(value: number) => string} format
 */
function figure(title, measures, format) {
  const [total, aside, from, note] = [el("strong"), el("span", "aside"), el("span"), el("span")];
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", `${title} over time`);
  const paths = measures.map((measure) => {
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.classList.add(measure);
    return { measure, path };
  });

  let series = combined([]);
  /** @type {number | undefined} */
  let pointed;
  const values = () => series[measures[0] ?? "requests"];
  const annotate = () => {
    const peak = Math.max(...values());
    const bucket = pointed ?? 0;
    const value = pointed === undefined ? `peak ${format(peak)}` : format(values()[bucket] ?? 0);
    write(from, peak > 0 ? clock(series.start + bucket * series.step) : "");
    write(note, peak > 0 ? `${value} in ${roughly(series.step)}` : "");
  };
  svg.addEventListener("pointermove", (event) => {
    const { x, width } = svg.getBoundingClientRect();
    const { length } = values();
    pointed = Math.min(length - 1, Math.max(0, Math.floor((length * (event.clientX - x)) / width)));
    annotate();
  });
  svg.addEventListener("pointerleave", () => {
    pointed = undefined;
    annotate();
  });

  const caption = el("figcaption", "", el("span", "title", title), total, aside);
  return {
    element: el("figure", "", caption, svg, el("div", "axis", from, note)),
    /**
     * @param {Series} history
     * @param {number} sum
     * @param {string} remark
     */
    update(history, sum, remark) {
      series = history;
      svg.setAttribute("viewBox", `0 0 ${values().length} ${HEIGHT}`);
      const peak = Math.max(...values());
      for (const { measure, path } of paths) {
        const shape = bars(series[measure], peak);
        if (path.getAttribute("d") !== shape) path.setAttribute("d", shape);
      }
      write(total, format(sum));
      write(aside, remark);
      annotate();
    },
  };
}

export function charts() {
  const requests = figure("Requests", ["requests", "refused"], count);
  const traffic = figure("Bytes", ["bytes"], bytes);
  const tokens = figure("Tokens", ["tokens"], count);
  return {
    element: el("div", "charts", requests.element, traffic.element, tokens.element),
    /** @param {Sandbox[]} sandboxes */
    update(sandboxes) {
      const series = combined(sandboxes.map((sandbox) => sandbox.series));
      const sum = (/** @type {keyof Totals} */ name) => sandboxes.reduce((all, each) => all + each.totals[name], 0);
      const [refused, sent, cost] = [sum("refused"), sum("bytes_up"), sum("cost")];
      requests.update(series, sum("requests"), refused > 0 ? `${count(refused)} refused` : "");
      traffic.update(series, sent + sum("bytes_down"), sent > 0 ? `${bytes(sent)} sent` : "");
      tokens.update(series, sum("tokens"), cost > 0 ? `${money(cost)} spent` : "");
    },
  };
}
