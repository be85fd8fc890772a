// How values are written for a person.

/** @import {AuditRecord, Sandbox} from "./api.js" */

// No list of look-alike or invisible characters is complete, so only printable ASCII is shown as itself.
const ODD = /([^ -~]+)/u;
const ODD_IN_LINES = /([^ -~\n\t]+)/u;
const MOST_MARKS = 1000;
/** @type {Record<string, string>} */
const SHORT_ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** @param {string} run */
function escape(run) {
  return run.replace(/./gsu, (each) => SHORT_ESCAPES[each] ?? `\\u{${each.codePointAt(0)?.toString(16)}}`);
}

/**
 * Untrusted text for where there is no markup, such as a notification.
 * @param {string} text
 * @param {RegExp} odd
 */
export function plain(text, odd = ODD) {
  return String(text).replace(new RegExp(odd, "gu"), escape);
}

/**
 * Untrusted text, with its escapes marked. Past MOST_MARKS they go unmarked, so that a body cannot flood the page.
 * @param {string} text
 * @param {RegExp} odd
 */
export function marked(text, odd = ODD) {
  const fragment = document.createDocumentFragment();
  const parts = text.split(odd, 2 * MOST_MARKS);
  parts.forEach((part, index) => {
    if (index % 2 === 0) return fragment.append(part);
    const mark = fragment.appendChild(document.createElement("mark"));
    mark.textContent = escape(part);
  });
  const rest = text.slice(parts.reduce((length, part) => length + part.length, 0));
  if (rest) fragment.append(plain(rest, odd));
  return fragment;
}

/** @param {string} text */
export const markedLines = (text) => marked(text, ODD_IN_LINES);

/** @param {string} base64 */
export function escapedBytes(base64) {
  return atob(base64).replace(/[^ -~\n]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

/** @param {number} value */
export const count = (value) => (value < 100_000 ? WHOLE : COMPACT).format(value);

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  return `${value.toFixed(unit > 0 && value < 9.95 ? 1 : 0)} ${units[unit]}`;
}

/**
 * The policy's prices name no currency.
 * @param {number} value
 */
export const money = (value) => value.toFixed(value > 0 && value < 0.1 ? 4 : 2);

/** @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${ms.toFixed(ms < 9.95 ? 1 : 0)} ms`;
  return ms < 9950 ? `${(ms / 1000).toFixed(1)} s` : roughly(ms);
}

/** @param {number} ms */
export function roughly(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 90) return `${seconds} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** @param {string} time */
export function ago(time) {
  const ms = Date.now() - Date.parse(time);
  return ms < 5000 ? "just now" : `${roughly(ms)} ago`;
}

/** @param {string} time */
export const timeLeft = (time) => `${roughly(Date.parse(time) - Date.now())} left`;

/**
 * The local time of day, with the date unless that is today.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  const today = date.toDateString() === new Date().toDateString();
  return today ? CLOCK.format(date) : `${DAY.format(date)} ${CLOCK.format(date).slice(0, 5)}`;
}

/** @param {string} code */
export const words = (code) => String(code).replaceAll("_", " ");

/** @param {Pick<AuditRecord, "scheme" | "host" | "port">} place */
export function authority({ scheme, host = "", port }) {
  const usual = port === undefined || port === (scheme === "http" ? 80 : 443);
  if (usual) return host;
  return /^[^[].*:/.test(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

/** @param {Sandbox} sandbox */
export function sandboxName({ kind, tool, grant, run, program }) {
  if (kind === "run") return program?.split("/").at(-1) ?? `run ${run ?? tool}`;
  return grant ? `${tool} ${grant.slice(0, 8)}` : tool;
}
