// The cards of a `serve` and of the other replicas that share its store.

import { button, el, facts, redraw } from "./dom.js";
import { NO_FILTERS } from "./live.js";
import { go } from "./route.js";
import { count } from "./text.js";

/** @import {Replica} from "./api.js" */

/** @param {Replica} replica */
const showRequests = ({ source, name }) => go({ ...NO_FILTERS, view: "", source, replica: name });

/**
 * Marks the replicas whose policy is not that of the console's own.
 * @param {Replica[]} replicas
 */
export function compared(replicas) {
  const own = replicas.find((replica) => replica.self)?.policy;
  return replicas.map((replica) => ({ ...replica, differs: replica.policy !== own }));
}

export function replicaCard() {
  const [header, about] = [el("header"), el("div")];
  return {
    element: el("article", "card replica", header, about),
    /** @param {Replica & {differs: boolean}} replica */
    update(replica) {
      const { name, draining, differs, policy, version, connections, waiting } = replica;
      redraw(header, [name, draining, differs], () => [
        el("h3", "", name),
        el("span", `badge ${draining ? "warn" : "good"}`, draining ? "draining" : "live"),
        differs && el("span", "badge warn", "another policy"),
        el("div", "buttons", button("Requests", "small", () => showRequests(replica))),
      ]);
      redraw(about, [policy, version, connections, waiting], () => [
        facts([
          ["Policy", el("code", "", policy)],
          ["Version", version],
          ["Connections", count(connections)],
          ["Waiting", count(waiting)],
        ]),
      ]);
    },
  };
}
