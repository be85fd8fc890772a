// The Sandboxes view: a card for each replica, and for each run, grant or tool.

import * as api from "./api.js";
import { charts } from "./chart.js";
import { button, byId, el, fill, part, redraw, section, write } from "./dom.js";
import { NO_FILTERS } from "./live.js";
import { compared, replicaCard } from "./replicas.js";
import { go } from "./route.js";
import { Cards, action, attention, steadily, stepThroughCards } from "./steady.js";
import { bytes, clock, count, counted, money, roughly, sandboxName } from "./text.js";

/** @import {AddedRule, Limit, Sandbox, State} from "./api.js" */

const TONES = { live: "good", cut: "bad", ended: "quiet", logged: "quiet" };
/** @type {Record<number, string>} */
const PERIODS = { 1: "second", 60: "minute", 3600: "hour", 86400: "day" };
/** @type {Record<string, (value: number) => string>} */
const FORMATS = { upload: bytes, download: bytes, spend: money };
const LOW = 0.15;

const view = part("sandboxes");

/**
 * @param {string} name
 * @param {string} figures
 * @param {number | undefined} share From 0 to 1.
 * @param {string} classes
 */
function gauge(name, figures, share, classes = "") {
  const bar = el("span");
  bar.style.width = `${100 * Math.min(1, share ?? 0)}%`;
  const track = share !== undefined && el("span", "track", bar);
  return el("div", `gauge ${classes}`, el("span", "name", name), el("span", "figures", figures), track);
}

/** @param {Sandbox["hosts"]} hosts */
function hostGauges(hosts) {
  const most = Math.max(1, ...hosts.map((host) => host.requests));
  return hosts.map((each) =>
    gauge(each.host, `${counted(each.requests, "request")}, ${bytes(each.bytes)}`, each.requests / most));
}

/** @param {Limit} limit */
function limitGauge({ scope, kind, amount, period, left }) {
  const format = FORMATS[kind] ?? count;
  const per = period ? ` per ${PERIODS[period] ?? roughly(1000 * period)}` : "";
  const name = `${kind}${per}${scope === "tool" ? "" : `, ${scope}`}`;
  if (left === undefined) return gauge(name, format(amount), undefined);
  const share = amount > 0 ? left / amount : 0;
  return gauge(name, `${format(left)} of ${format(amount)} left`, share, share < LOW ? "limit low" : "limit");
}

/**
 * @param {Sandbox} sandbox
 * @param {AddedRule} added
 */
function addedRule(sandbox, { id, rule, tool, expires_at }) {
  const remove = action("Remove", "small", () => api.remove({ sandbox: sandbox.id, id }));
  const owner = tool !== sandbox.tool && el("span", "note", `for ${tool}`);
  const until = expires_at && el("span", "note", `until ${clock(expires_at)}`);
  return el("div", "added", el("code", "", rule), owner, until, remove);
}

/** @param {Sandbox} sandbox */
function particulars({ kind, run, grant, directory, labels }) {
  const pairs = Object.entries(labels ?? {}).map(([name, value]) => `${name}=${value}`);
  return [`${kind} ${run ?? grant ?? ""}`.trim(), directory, ...pairs].filter(Boolean).join(", ");
}

/** @param {Sandbox} sandbox */
function confirmCut(sandbox) {
  const dialog = byId("confirm", HTMLDialogElement);
  const keep = button("Leave it", "", () => dialog.close());
  const cut = action("Cut the network", "solid", () => api.cut({ sandbox: sandbox.id }).finally(() => dialog.close()));
  fill(
    dialog,
    el("h2", "", "Cut the network of ", el("b", "host", sandboxName(sandbox)), "?"),
    el("p", "note", particulars(sandbox)),
    el("p", "", "Its connections close, and it can make no more. This cannot be undone."),
    el("div", "buttons", keep, cut),
  );
  steadily(() => dialog.showModal());
}

/** @param {Sandbox} sandbox */
function showRequests({ source, kind, tool, grant }) {
  go({ ...NO_FILTERS, view: "", source, ...(kind === "tool" ? { tool } : { grant: grant ?? "" }) });
}

function sandboxCard() {
  const [header, hosts, limits, rules] = [el("header"), el("div"), el("div"), el("div")];
  const about = el("p", "note");
  const history = charts();
  const columns = el("div", "columns", hosts, limits);
  return {
    element: el("article", "card sandbox", header, about, history.element, columns, rules),
    /** @param {Sandbox} sandbox */
    update(sandbox) {
      redraw(header, [sandbox.state, sandbox.can_cut, sandboxName(sandbox)], () => [
        el("h3", "", sandboxName(sandbox)),
        el("span", `badge ${TONES[sandbox.state]}`, sandbox.state),
        el(
          "div",
          "buttons",
          button("Requests", "small", () => showRequests(sandbox)),
          sandbox.can_cut && action("Cut network", "small danger", () => confirmCut(sandbox)),
        ),
      ]);
      write(about, particulars(sandbox));
      history.update([sandbox]);
      redraw(hosts, sandbox.hosts, () => [section("Top hosts", ...hostGauges(sandbox.hosts))]);
      redraw(limits, sandbox.limits, () => [section("Limits", ...sandbox.limits.map(limitGauge))]);
      redraw(rules, sandbox.rules, () => [
        section("Rules added while it runs", ...sandbox.rules.map((rule) => addedRule(sandbox, rule))),
      ]);
    },
  };
}

const attended = attention(view);
const replicas = new Cards(part("replicas"), { make: replicaCard, attended, gone: "No longer listed" });
const running = new Cards(part("running"), { make: sandboxCard, attended, gone: "Ended" });
const earlier = new Cards(part("earlier"), { make: sandboxCard, attended, gone: "No longer listed" });

export const sandboxes = {
  element: view,

  /** @param {State} state */
  show(state) {
    const isRunning = (/** @type {Sandbox} */ sandbox) => sandbox.state === "live" || sandbox.state === "cut";
    running.show(state.sandboxes.filter(isRunning));
    earlier.show(state.sandboxes.filter((sandbox) => !isRunning(sandbox)));
    replicas.show(compared(state.replicas));
    part("replicas-title").hidden = replicas.empty;
    part("running-empty").hidden = !running.empty;
    part("earlier-title").hidden = earlier.empty;
  },

  /** @type {Record<string, () => void>} */
  keys: { j: () => stepThroughCards(view, 1), k: () => stepThroughCards(view, -1) },
};
