// The Live view. Only the rows in sight are in the document.

import { charts } from "./chart.js";
import { describe, tokensOf, verdict } from "./detail.js";
import { button, byId, el, fill, part, redraw, write } from "./dom.js";
import { Feed, isExchange } from "./feed.js";
import { go, route } from "./route.js";
import { attention } from "./steady.js";
import { authority, bytes, clock, count, counted, duration, plain, sandboxName, words } from "./text.js";

/** @import {AuditRecord, Filter, Source, State} from "./api.js" */
/** @import {Row} from "./feed.js" */

const POLL_MS = 300;
const TYPING_MS = 200;
const SKIP_NOTICE_MS = 3000;
const SPARE_ROWS = 6;
const READ_AHEAD_ROWS = 40;
const LONGEST_CELL = 300;
const FILTERS = /** @type {const} */ (["search", "decision", "host", "method", "tool", "grant", "replica"]);
const TYPED = /** @type {const} */ (["search", "host", "method"]);
export const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));

const view = part("live");
const scroller = part("scroller");
const list = part("rows");
const panel = part("detail");
const picker = byId("source", HTMLSelectElement);
const feed = new Feed();
const summary = charts();
const attended = attention(scroller);

/** @type {State | undefined} */
let state;
/** @type {Row | undefined} */
let selected;
/** @type {Map<string, HTMLElement>} */
let drawn = new Map();
let paused = false;
let failure = "";
let rowsMade = 0;
let wake = () => {};

const rowHeight = () => parseFloat(getComputedStyle(list).getPropertyValue("--row"));
const scrolled = () => scroller.scrollTop > 0;
const held = () => paused || scrolled() || (attended() && feed.rows.length > 0);

/** @returns {Filter} */
function filter() {
  const now = route();
  return Object.fromEntries(FILTERS.filter((name) => now[name]).map((name) => [name, now[name]]));
}

function chosenSources() {
  const all = state?.sources ?? [];
  const { source } = route();
  if (source) return all.filter(({ id }) => id === source);
  const live = all.filter((each) => each.live);
  return live.length > 0 ? live : all.slice(0, 1);
}

const isFleet = () => (state?.replicas.length ?? 0) > 1;

/** @param {Row} row */
function sender({ source, record }) {
  const run = state?.sandboxes.find((sandbox) => sandbox.source === source && sandbox.kind === "run");
  if (run && record.program) return record.tool === run.tool ? record.program : `${record.program} (${record.tool})`;
  return run ? sandboxName(run) : [record.tool, record.grant?.slice(0, 8)].filter(Boolean).join(" ");
}

/** @param {AuditRecord} record */
function tags({ decision, reason, count: alike, usage, findings, credential }) {
  return [
    alike && el("span", "tag", `${count(alike)} times`),
    decision === "would_deny" && el("span", "tag warn", "would be refused"),
    reason && el("span", `tag ${decision === "deny" ? "bad" : "warn"}`, words(reason)),
    findings && el("span", "tag warn", counted(findings.length, "secret")),
    usage && el("span", "tag tokens", counted(tokensOf(usage), "token")),
    credential && Object.assign(el("span", "tag", `+ ${credential}`), { title: "The credential that was added" }),
  ];
}

/** @param {Row} row */
function rowElement(row) {
  const { record } = row;
  const { label, tone } = verdict(record);
  const exchange = isExchange(record);
  const rest = exchange || record.host ? record.path : (record.message ?? record.credential ?? record.grant);
  const element = el(
    "div",
    `row ${exchange ? "" : "event"}`,
    el("span", "time", clock(record.time)),
    el("span", "status", el("span", `badge ${tone}`, label)),
    el("span", "method", exchange ? (record.method ?? record.scheme) : record.action),
    el("span", "place", el("b", "", authority(record)), el("span", "", String(rest ?? "").slice(0, LONGEST_CELL))),
    el("span", "tags", ...tags(record), isFleet() && record.replica && el("span", "tag", `on ${record.replica}`)),
    el("span", "sender", sender(row)),
    el("span", "size", record.bytes_down !== undefined && bytes((record.bytes_up ?? 0) + record.bytes_down)),
    el("span", "took", record.duration_ms !== undefined && duration(record.duration_ms)),
  );
  element.id = `row-${rowsMade++}`;
  element.setAttribute("role", "option");
  // A row may move between the press and the release.
  element.addEventListener("pointerdown", (event) => event.pointerType === "mouse" && event.button === 0 && open(row));
  element.addEventListener("click", () => open(row));
  return element;
}

function drawRows() {
  const height = rowHeight();
  const first = Math.max(0, Math.floor(scroller.scrollTop / height) - SPARE_ROWS);
  const inSight = feed.rows.slice(first, first + Math.ceil(scroller.clientHeight / height) + 2 * SPARE_ROWS);
  const next = new Map(inSight.map((row) => [row.key, drawn.get(row.key) ?? rowElement(row)]));
  for (const [key, element] of drawn) if (!next.has(key)) element.remove();
  drawn = next;

  scroller.removeAttribute("aria-activedescendant");
  let place = list.firstElementChild;
  for (const [key, element] of drawn) {
    if (element === place) place = place.nextElementSibling;
    else list.insertBefore(element, place);
    element.setAttribute("aria-selected", String(key === selected?.key));
    if (key === selected?.key) scroller.setAttribute("aria-activedescendant", element.id);
  }
  list.style.paddingTop = `${first * height}px`;
  list.style.height = `${feed.rows.length * height}px`;
}

/** @returns {[title: string, advice?: string]} */
function whyEmpty() {
  if (!state) return [""];
  if (state.sources.length === 0) return ["Nothing to watch yet", "Each penstock run appears here as it starts."];
  if (chosenSources().length === 0) return ["That log is no longer listed", "Choose another above."];
  if (failure) return ["The records cannot be read", failure];
  if (feed.opening || feed.hasOlder) return ["Searching..."];
  if (Object.keys(filter()).length > 0) return ["No record matches", "New ones that do will appear here."];
  return ["No requests yet", "They appear here as they happen."];
}

/** @returns {[tone: string, text: string]} */
function flow() {
  if (failure) return ["bad", failure];
  if (paused) return ["warn", "Paused"];
  if (!chosenSources().some((source) => source.live)) return ["quiet", "Not live"];
  if (held()) return ["warn", "Held while you look"];
  const skipping = performance.now() - feed.skippedAt < SKIP_NOTICE_MS;
  return ["good", skipping ? "Following, and skipping some to keep up: scroll down for them" : "Following"];
}

function drawStatus() {
  const empty = part("live-empty");
  const [title, advice] = whyEmpty();
  const clearable = Object.keys(filter()).length > 0;
  empty.hidden = feed.rows.length > 0;
  redraw(empty, [title, advice, clearable], () => [
    el("h3", "", title),
    el("p", "", advice),
    clearable && button("Clear the filters", "", () => go(NO_FILTERS)),
  ]);

  const [tone, text] = flow();
  part("flow").className = `lamp ${tone}`;
  write(part("flow"), text);
  const progress = Math.min(1, ...chosenSources().map((source) => source.progress));
  const older = feed.full ? ", the most that is kept: filter to look further back" : ", and older ones below";
  const extent = counted(feed.rows.length, "record") + (feed.hasOlder ? older : "");
  write(part("extent"), progress < 1 ? `Adding up the log: ${Math.floor(100 * progress)}%` : extent);
  part("newest").hidden = !scrolled();
  write(part("pause"), paused ? "Resume" : "Pause");
  part("pause").classList.toggle("primary", paused);
}

function draw() {
  if (view.hidden) return;
  if (selected?.record.event === "begin") {
    const { id } = selected.record;
    selected = feed.rows.find(({ record }) => record.id === id && isExchange(record)) ?? selected;
  }
  const record = selected?.record;
  redraw(part("record"), selected?.key ?? "", () => (record ? describe(record) : []));
  drawRows();
  drawStatus();
}

/** @param {Source} source */
const sourceLabel = ({ name, live }) => plain(live ? `${name} (live)` : name);

/** @param {Source[]} sources */
function drawControls(sources) {
  const now = route();
  for (const name of TYPED) {
    const input = byId(name, HTMLInputElement);
    if (input !== document.activeElement) input.value = now[name] ?? "";
  }
  for (const choice of part("decision").querySelectorAll("button")) {
    choice.setAttribute("aria-pressed", String(choice.value === (now.decision ?? "")));
  }
  redraw(picker, sources.map((source) => [source.id, sourceLabel(source)]), () => [
    new Option(sources.some((source) => source.live) ? "All live logs" : "The newest log", ""),
    ...sources.map((source) => new Option(sourceLabel(source), source.id)),
  ]);
  if (picker.value !== (now.source ?? "")) picker.value = now.source ?? "";
  redraw(part("chips"), [now.tool, now.grant, now.replica], () =>
    /** @type {const} */ (["tool", "grant", "replica"]).map(
      (name) => now[name] && button(`${name}: ${now[name]}`, "chip", () => go({ [name]: "" })),
    ));
}

/** @param {Row} row */
function open(row) {
  if (row.key !== selected?.key) panel.scrollTop = 0;
  selected = row;
  panel.hidden = false;
  draw();
}

function close() {
  if (panel.hidden) selected = undefined;
  panel.hidden = true;
  scroller.focus();
  draw();
}

/** @param {number} step */
function move(step) {
  const at = feed.rows.findIndex((row) => row.key === selected?.key);
  const height = rowHeight();
  const index = at < 0 ? Math.ceil(scroller.scrollTop / height) : at + step;
  if (!feed.rows[index]) return;
  selected = feed.rows[index];
  const lowest = (index + 1) * height - scroller.clientHeight;
  scroller.scrollTop = Math.min(index * height, Math.max(scroller.scrollTop, lowest));
  panel.scrollTop = 0;
  scroller.focus();
  draw();
}

function togglePause() {
  paused = !paused;
  if (!paused) scroller.scrollTop = 0;
  drawStatus();
  wake();
}

function wantsOlder() {
  const reached = (scroller.scrollTop + scroller.clientHeight) / rowHeight();
  return feed.hasOlder && !feed.full && feed.rows.length < reached + READ_AHEAD_ROWS;
}

/** The one loop that reads, so that answers cannot cross. */
async function follow() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = () => resolve(undefined)));
    let eager = false;
    if (!view.hidden && !document.hidden) {
      try {
        await feed.readNewer(held);
        if (wantsOlder()) await feed.readOlder();
        failure = "";
        eager = wantsOlder();
      } catch (error) {
        failure = error instanceof Error ? error.message : String(error);
      }
      try {
        draw();
      } catch (error) {
        // A log file may hold anything, and one bad record must not stop the rest.
        reportError(error);
      }
    }
    if (!eager) await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, POLL_MS))]);
  }
}

for (const name of TYPED) {
  const input = byId(name, HTMLInputElement);
  let timer = 0;
  input.addEventListener("input", () => {
    const value = name === "method" ? input.value.trim().toUpperCase() : input.value.trim();
    clearTimeout(timer);
    timer = setTimeout(() => go({ [name]: value }), TYPING_MS);
  });
}
for (const choice of part("decision").querySelectorAll("button")) {
  choice.addEventListener("click", () => go({ decision: choice.value }));
}
picker.addEventListener("change", () => go({ source: picker.value, tool: "", grant: "", replica: "" }));
part("pause").addEventListener("click", togglePause);
part("close").addEventListener("click", close);
part("newest").addEventListener("click", () => (scroller.scrollTop = 0));
scroller.addEventListener("scroll", () => {
  draw();
  if (wantsOlder()) wake();
});
new ResizeObserver(draw).observe(scroller);
fill(part("summary"), summary.element);
follow();

export const live = {
  element: view,

  /** @param {State} latest */
  show(latest) {
    state = latest;
    const sources = chosenSources().map((source) => source.id);
    const { tool, grant } = route();
    if (feed.choose(sources, filter())) {
      scroller.scrollTop = 0;
      wake();
    }
    summary.update(latest.sandboxes.filter((each) =>
      sources.includes(each.source) && (!tool || each.tool === tool) && (!grant || each.grant === grant)));
    drawControls(latest.sources);
    draw();
  },

  /** @type {Record<string, () => void>} */
  keys: {
    "/": () => byId("search", HTMLInputElement).select(),
    p: togglePause,
    j: () => move(1),
    k: () => move(-1),
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    g: () => (scroller.scrollTop = 0),
    Enter: () => selected && open(selected),
    Escape: close,
  },
};
