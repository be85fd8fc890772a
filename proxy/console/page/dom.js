// Building the page. A string can only become text, and only through `marked`.

import { marked, plain } from "./text.js";

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
export function el(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  return fill(element, ...children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const present = children.filter((child) => child || child === 0);
  parent.replaceChildren(...present.map((child) => (child instanceof Node ? child : marked(String(child)))));
  return parent;
}

/**
 * Leaves text that is the same alone, so that a selection lasts and a screen reader does not repeat it.
 * @param {Element} element
 * @param {string} text
 */
export function write(element, text) {
  if (element.textContent !== plain(text)) fill(element, text);
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills the element anew, unless `data` is what it was the last time.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child[]} children
 */
export function redraw(element, data, children) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(element) === text) return;
  fill(element, ...children());
  drawnFrom.set(element, text);
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (element instanceof kind) return element;
  throw new Error(`index.html has no ${kind.name} #${id}`);
}

/** @param {string} id */
export const part = (id) => byId(id, HTMLElement);

/**
 * @param {string} label
 * @param {string} classes
 * @param {() => void} onClick
 */
export function button(label, classes, onClick) {
  const element = el("button", classes, label);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Terms and their values, without those that have none.
 * @param {[term: string, value: Child][]} pairs
 * @param {string} classes
 */
export function facts(pairs, classes = "") {
  const present = pairs.filter(([, value]) => value || value === 0);
  const items = present.flatMap(([term, value]) => [el("dt", "", term), el("dd", "", value)]);
  return items.length > 0 && el("dl", `facts ${classes}`, ...items);
}

/**
 * @param {string} title
 * @param {Child[]} children With none, there is no section.
 */
export function section(title, ...children) {
  return children.some(Boolean) && el("section", "", el("h4", "", title), ...children);
}

const TOAST_MS = 8000;
let toastTimer = 0;

/** @param {unknown} error */
export function complain(error) {
  const toast = part("toast");
  fill(toast, error instanceof Error ? error.message : String(error));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(toast), TOAST_MS);
}
