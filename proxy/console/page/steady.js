// Keeps a click from landing on something that its maker has not seen. A sandbox chooses when cards come and go, so
// it could otherwise slide an Allow under the pointer.

import { button, complain, el } from "./dom.js";

const SETTLE_MS = 600;
const ATTENTION_MS = 2500;
const LINGER_MS = 1500;

/** @type {WeakMap<Element, number>} */
const timers = new WeakMap();

/** @param {Element} element */
function disarm(element) {
  element.setAttribute("aria-disabled", "true");
  clearTimeout(timers.get(element));
  timers.set(element, setTimeout(() => element.removeAttribute("aria-disabled"), SETTLE_MS));
}

const actionsInView = () => [...document.querySelectorAll("main > :not([hidden]) .action, dialog[open] .action")];

// The click that brings the window forward is not an answer.
addEventListener("focus", () => actionsInView().forEach(disarm));

/**
 * Changes the page. Each action that appears or moves takes no click for a moment.
 * @param {() => void} change
 */
export function steadily(change) {
  /** @param {Element} element */
  const place = (element) => {
    const { x, y } = element.getBoundingClientRect();
    return `${Math.round(x)} ${Math.round(y)}`;
  };
  const before = new Map(actionsInView().map((element) => [element, place(element)]));
  change();
  actionsInView().filter((element) => before.get(element) !== place(element)).forEach(disarm);
}

/**
 * A button that changes what a sandbox may do.
 * @param {string} label
 * @param {string} classes
 * @param {() => Promise<unknown> | void} act
 */
export function action(label, classes, act) {
  const element = button(label, `action ${classes}`, async () => {
    const group = element.parentElement;
    if (element.hasAttribute("aria-disabled") || !group || group.hasAttribute("aria-busy")) return;
    group.setAttribute("aria-busy", "true");
    try {
      await act();
    } catch (error) {
      complain(error);
    } finally {
      group.removeAttribute("aria-busy");
    }
  });
  return element;
}

/**
 * @param {HTMLElement} element
 * @returns {() => boolean} Whether someone has just pointed or typed in it.
 */
export function attention(element) {
  let last = -Infinity;
  for (const type of ["pointermove", "pointerdown", "keydown", "focusin"]) {
    element.addEventListener(type, () => (last = performance.now()));
  }
  element.addEventListener("pointerleave", () => (last = -Infinity));
  return () => performance.now() - last < ATTENTION_MS;
}

/**
 * @template Item
 * @typedef {{element: HTMLElement, update: (item: Item) => void}} Card
 */

/**
 * Cards that keep their elements from one poll to the next. While someone attends to them none moves: new ones go
 * last, and one that is over keeps its place, greyed out.
 * @template {{id: string}} Item
 */
export class Cards {
  /** @type {Map<string, Card<Item> & {overSince?: number}>} */
  #cards = new Map();
  #list;
  #make;
  #attended;
  #gone;

  /**
   * @param {HTMLElement} list
   * @param {object} options
   * @param {(item: Item, end: (outcome: string) => void) => Card<Item>} options.make
   * @param {() => boolean} options.attended
   * @param {string} options.gone What a card says when its item is no longer listed.
   */
  constructor(list, { make, attended, gone }) {
    this.#list = list;
    this.#make = make;
    this.#attended = attended;
    this.#gone = gone;
  }

  get empty() {
    return this.#cards.size === 0;
  }

  /** @param {Item[]} items */
  show(items) {
    const attended = this.#attended();
    const listed = new Set(items.map((item) => item.id));
    for (const [id, card] of this.#cards) {
      if (!listed.has(id) && card.overSince === undefined) this.#end(id, this.#gone);
      // A poll that was under way may still list what has just been answered.
      const lingered = performance.now() - (card.overSince ?? Infinity) > LINGER_MS;
      if (lingered && (!attended || listed.has(id))) this.#remove(id, card.element);
    }

    /** @type {Element | undefined} */
    let previous;
    for (const item of items) {
      let card = this.#cards.get(item.id);
      if (!card) {
        card = this.#make(item, (outcome) => this.#end(item.id, outcome));
        card.element.tabIndex = -1;
        this.#cards.set(item.id, card);
        if (attended) this.#list.append(card.element);
        else if (previous) previous.after(card.element);
        else this.#list.prepend(card.element);
      }
      if (card.overSince === undefined) card.update(item);
      previous = card.element;
    }
  }

  /**
   * @param {string} id
   * @param {string} outcome
   */
  #end(id, outcome) {
    const card = this.#cards.get(id);
    if (!card) return;
    const { element } = card;
    card.overSince = performance.now();
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    element.querySelector(".outcome")?.remove();
    for (const child of element.children) child.setAttribute("inert", "");
    element.classList.add("over");
    element.append(el("p", "outcome", el("span", "", outcome)));
  }

  /**
   * @param {string} id
   * @param {HTMLElement} element
   */
  #remove(id, element) {
    // The focus goes to a card and not to its button, so that a second Enter answers nothing.
    const heir = element.nextElementSibling ?? element.previousElementSibling;
    if (element === document.activeElement && heir instanceof HTMLElement) heir.focus({ preventScroll: true });
    element.remove();
    this.#cards.delete(id);
  }
}

/**
 * Moves the focus to the next card or the one before.
 * @param {HTMLElement} view
 * @param {number} step
 */
export function stepThroughCards(view, step) {
  const cards = [...view.querySelectorAll("article")];
  const at = cards.findIndex((card) => card.contains(document.activeElement));
  cards[at < 0 ? 0 : at + step]?.focus();
}
