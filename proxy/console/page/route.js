// The view and the filters, which live in the address so that a reload and Back keep them.

/** @typedef {import("./api.js").Filter & {view?: string, source?: string}} Route */

/** @returns {Route} */
export const route = () => Object.fromEntries(new URLSearchParams(location.search));

/** @param {Route} changes An empty value removes its key. */
export function addressWith(changes) {
  const query = new URLSearchParams(Object.entries({ ...route(), ...changes }).filter(([, value]) => value));
  return query.size > 0 ? `/?${query}` : "/";
}

/**
 * Only a change of view is a step in the history.
 * @param {Route} changes
 */
export function go(changes) {
  const step = changes.view !== undefined && changes.view !== (route().view ?? "");
  history[step ? "pushState" : "replaceState"](null, "", addressWith(changes));
  dispatchEvent(new Event("route"));
}

/** @param {() => void} listener */
export function onRoute(listener) {
  addEventListener("route", listener);
  addEventListener("popstate", listener);
}
