// The frame around the views: polling, the connection's state, notifications, the theme and the keyboard.

import * as api from "./api.js";
import { byId, part, write } from "./dom.js";
import { inbox, needsAttention } from "./inbox.js";
import { live } from "./live.js";
import { addressWith, go, onRoute, route } from "./route.js";
import { sandboxes } from "./sandboxes.js";
import { steadily } from "./steady.js";

/** @import {State} from "./api.js" */

const POLL_MS = 500;
const LONGEST_NOTICE = 200;
const BETWEEN_NOTICES_MS = 5000;
const VIEWS = [
  { name: "", tab: byId("live-tab", HTMLAnchorElement), ...live },
  { name: "inbox", tab: byId("inbox-tab", HTMLAnchorElement), ...inbox },
  { name: "sandboxes", tab: byId("sandboxes-tab", HTMLAnchorElement), ...sandboxes },
];

/** @type {State | undefined} */
let state;
/** @type {api.ApiError | undefined} */
let failure;
/** @type {Set<string> | undefined} */
let announced;
/** @type {Notification | undefined} */
let notice;
let noticedAt = -Infinity;

const currentView = () => VIEWS.find((view) => view.name === route().view) ?? VIEWS[0];

/** @returns {[tone: string, label: string, explanation: string]} */
function connection() {
  if (failure?.status === 401) return ["bad", "Locked", ""];
  if (failure?.status === 0) {
    const advice = "The console does not answer, so this may be out of date. If you restart it, open its new address.";
    return ["bad", "Disconnected", advice];
  }
  if (failure) return ["bad", "Failing", failure.message];
  if (!state) return ["quiet", "Connecting", ""];
  const errors = state.sources.filter((source) => source.error).map(({ name, error }) => `${name}: ${error}`);
  const more = errors.length > 1 ? ` (and ${errors.length - 1} more)` : "";
  return [errors.length > 0 ? "warn" : "good", "Connected", (errors[0] ?? "") + more];
}

/** @param {{id: string, text: string}[]} items */
function notify(items) {
  if (items.length === 0) notice?.close();
  if (performance.now() - noticedAt < BETWEEN_NOTICES_MS) return;
  const known = announced;
  announced = new Set(items.map((item) => item.id));
  const [first, ...others] = known ? items.filter((item) => !known.has(item.id)) : [];
  if (!first || document.hasFocus() || window.Notification?.permission !== "granted") return;
  const text = first.text.length > LONGEST_NOTICE ? `${first.text.slice(0, LONGEST_NOTICE)}...` : first.text;
  const title = others.length > 0 ? `penstock: this and ${others.length} more` : "penstock";
  notice?.close();
  noticedAt = performance.now();
  // The tag makes one notice of those from several tabs. Some desktops read markup in a body.
  notice = new Notification(title, { body: text.replaceAll("<", "\\u{3c}"), tag: first.id, icon: "/icon.svg" });
  notice.addEventListener("click", () => {
    focus();
    go({ view: "inbox" });
  });
}

function draw() {
  const [tone, label, explanation] = connection();
  const locked = failure?.status === 401;
  const items = state && !failure ? needsAttention(state) : [];
  if (state && !failure) notify(items);
  document.title = `${items.length > 0 ? `(${items.length}) ` : ""}${failure ? `${label} - ` : ""}penstock`;

  steadily(() => {
    document.body.classList.toggle("stale", failure !== undefined);
    part("connection").className = `lamp ${tone}`;
    write(part("connection"), label);
    part("banner").className = tone;
    write(part("banner"), explanation);
    write(part("count"), items.length > 0 ? String(items.length) : "");
    part("notify").hidden = window.Notification?.permission !== "default";
    part("locked").hidden = !locked;
    for (const view of VIEWS) {
      const current = view === currentView();
      view.element.hidden = locked || !current;
      view.tab.href = addressWith({ view: view.name });
      view.tab.setAttribute("aria-current", current ? "page" : "false");
    }
    if (state && !locked && !document.hidden) currentView()?.show(state);
  });
}

async function poll() {
  try {
    state = await api.state();
    failure = undefined;
  } catch (error) {
    failure = error instanceof api.ApiError ? error : new api.ApiError(500, String(error));
  }
  setTimeout(poll, POLL_MS);
  draw();
}

function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (localStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark";
  if (theme === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", theme);
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
}

const showKeys = () => byId("keys", HTMLDialogElement).showModal();

/** @type {Record<string, () => void>} */
const KEYS = {
  ...Object.fromEntries(VIEWS.map(({ name }, index) => [index + 1, () => go({ view: name })])),
  t: toggleTheme,
  "?": showKeys,
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (!(target instanceof HTMLElement)) return;
  if (target.matches("input:not([type=radio]), select")) {
    if (key === "Escape" || (key === "Enter" && target.matches("[type=search]"))) target.blur();
    return;
  }
  const hasOwnUse = key === "Enter" ? target.matches("button, a") : key.startsWith("Arrow") && target.closest("aside");
  const command = KEYS[key] ?? currentView()?.keys[key];
  if (hasOwnUse || !command) return;
  event.preventDefault();
  command();
}

for (const { name, tab } of VIEWS) {
  tab.addEventListener("click", (event) => {
    event.preventDefault();
    go({ view: name });
  });
}
part("notify").addEventListener("click", () => Notification.requestPermission().then(draw));
part("theme").addEventListener("click", toggleTheme);
part("help").addEventListener("click", showKeys);
part("close-keys").addEventListener("click", () => byId("keys", HTMLDialogElement).close());
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", draw);
onRoute(draw);

applyTheme();
draw();
poll();
