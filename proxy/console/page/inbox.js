// The Inbox view: questions, approvals and refusals. A card's rules never change once it is drawn.

import * as api from "./api.js";
import { bodyText, fieldList, memberList } from "./detail.js";
import { button, complain, el, facts, fill, part, redraw, section, write } from "./dom.js";
import { Cards, action, attention, steadily, stepThroughCards } from "./steady.js";
import { ago, authority, count, plain, sandboxName, timeLeft, words } from "./text.js";

/** @import {Approval, Choice, Question, Refusal, State} from "./api.js" */
/** @typedef {(outcome: string) => void} End */

/** @type {Record<string, string>} */
const WIDTHS = {
  request: "This method and path",
  host: "The host, read-only",
  preset: "The preset",
  suggested: "As the refusal suggested",
  tunnel: "Raw TCP, not inspected",
};

const view = part("inbox");
/** @type {State | undefined} */
let state;
let groupsMade = 0;
/** @type {Set<string>} */
let dismissed = new Set(JSON.parse(sessionStorage.getItem("dismissed") ?? "[]"));

/** @param {{sandbox?: string, tool?: string}} item */
function sandboxOf({ sandbox: id, tool }) {
  const sandbox = state?.sandboxes.find((each) => each.id === id);
  return {
    name: sandbox ? sandboxName(sandbox) : (tool ?? "a sandbox"),
    where: sandbox?.run && `in ${sandbox.directory}, run ${sandbox.run}`,
    span: { run: "for this run", grant: "for this grant", tool: "until it restarts" }[sandbox?.kind ?? "run"],
  };
}

/**
 * @param {string} tone
 * @param {string} kind
 * @param {{sandbox?: string, tool?: string, program?: string, replica?: string}} item
 * @param {HTMLElement} when
 */
function cardHeader(tone, kind, item, when) {
  const { name, where } = sandboxOf(item);
  const sender = item.program && `, from ${item.program} as ${item.tool}`;
  const holder = item.replica && `, on ${item.replica}`;
  const who = el("span", "who", el("b", "", name), where && ` ${where}`, sender, holder);
  return el("header", "", el("span", `badge ${tone}`, kind), who, when);
}

/** @param {Approval | Question} held */
function claim({ justification }) {
  const caveat = el("span", "note", "The client's own claim, which nothing checks");
  return justification && el("blockquote", "", caveat, el("p", "", justification));
}

/** @param {Choice[]} choices */
function ruleChooser(choices) {
  const name = `rule-${groupsMade++}`;
  const inputs = choices.map((_, index) => Object.assign(el("input"), { type: "radio", name, checked: index === 0 }));
  const labels = choices.map(({ width, rule }, index) =>
    el("label", "", inputs[index], el("code", "", rule), el("span", "width", WIDTHS[width] ?? width)));
  // Marked as actions are, since one that has just moved could widen the rule unnoticed.
  for (const label of labels) {
    label.classList.add("action");
    label.addEventListener("click", (event) => label.hasAttribute("aria-disabled") && event.preventDefault());
  }
  return {
    element: el("fieldset", "choices", el("legend", "", "The rule to add"), ...labels),
    rule: () => choices[inputs.findIndex((input) => input.checked)]?.rule ?? "",
  };
}

/**
 * @param {string} id
 * @param {End} end
 */
function denial(id, end) {
  const input = Object.assign(el("input", "reply"), { placeholder: "If you deny, tell it why (optional)" });
  input.setAttribute("aria-label", "What the client is told if you deny");
  const deny = action("Deny", "danger", async () => {
    await api.answer({ id, decision: "deny", message: input.value.trim() || undefined });
    end("Denied");
  });
  return { input, deny };
}

/**
 * @param {Question} question
 * @param {End} end
 */
function questionCard(question, end) {
  const { id, host, method, url } = question;
  const [when, others] = [el("span", "when"), el("div")];
  const chooser = ruleChooser(question.choices);
  const { input, deny } = denial(id, end);
  deny.title = "You will not be asked about this host again";
  /** @type {(scope: string, howLong: string, classes?: string) => HTMLElement} */
  const allow = (scope, howLong, classes = "") =>
    action(`Allow ${howLong}`, classes, async () => {
      await api.answer({ id, decision: "approve", rule: chooser.rule(), scope });
      end(`Allowed ${howLong}`);
    });
  const { span } = sandboxOf(question);
  const element = el(
    "article",
    "card question",
    cardHeader("open", "question", question, when),
    el("h3", "", "May it reach ", el("b", "host", host), "?"),
    el("p", "url", el("b", "", method), " ", url),
    claim(question),
    chooser.element,
    el("div", "buttons", allow("once", "once"), allow("run", span, "primary"), allow("always", "for good"), deny),
    input,
    others,
  );
  return {
    element,
    /** @param {Approval | Question} now */
    update(now) {
      write(when, timeLeft(now.expires_at));
      if (now.kind !== "question") return;
      const title = `${count(now.count)} requests wait on this host`;
      const lines = () => now.others.map((line) => el("p", "url", line));
      redraw(others, [title, now.others], () => (now.count > 1 ? [el("h4", "", title), ...lines()] : []));
    },
  };
}

/**
 * @param {Approval} approval
 * @param {End} end
 */
function approvalCard(approval, end) {
  const { id, method, url, body } = approval;
  const when = el("span", "when");
  const { input, deny } = denial(id, end);
  const approve = action("Approve", "primary", async () => {
    await api.answer({ id, decision: "approve" });
    end("Approved");
  });
  const content = el("div", "", bodyText(body));
  const showAll = () =>
    api.approval(id).then((whole) => steadily(() => fill(content, bodyText(whole.body))), complain);
  if (body?.truncated) content.append(button("Show all of the body", "small", showAll));
  const element = el(
    "article",
    "card approval",
    cardHeader("warn", "approval", approval, when),
    el("h3", "", "May it send this request?"),
    el("p", "url", el("b", "", method), " ", url),
    claim(approval),
    facts([["Rule", approval.rule], ["Adds credential", approval.credential]]),
    section("Operation", memberList(approval.operation)),
    section("Headers", fieldList(approval.headers)),
    section("Body", body && content),
    section("Trailers", fieldList(approval.trailers)),
    approval.hides_secrets && el("p", "message warn", "Secrets are masked for you here, and will be sent unmasked."),
    el("div", "buttons", approve, deny),
    input,
  );
  return { element, update: (/** @type {Approval | Question} */ now) => write(when, timeLeft(now.expires_at)) };
}

/** @param {Refusal} refusal */
const canAllow = (refusal) => refusal.can_allow && refusal.choices.length > 0;

/** @param {string[]} ids */
function dismiss(ids) {
  const listed = new Set(state?.refusals.map((refusal) => refusal.id));
  dismissed = new Set([...dismissed, ...ids].filter((id) => listed.has(id)));
  sessionStorage.setItem("dismissed", JSON.stringify([...dismissed]));
}

/**
 * @param {Refusal} refusal
 * @param {End} end
 */
function remedies(refusal, end) {
  const { id, sandbox, tool, choices } = refusal;
  const hide = button("Dismiss", "quiet", () => {
    dismiss([id]);
    end("Dismissed");
  });
  if (!canAllow(refusal)) {
    const rules = choices.map(({ rule }) => el("p", "url", rule));
    return [section("A rule that would allow it", ...rules), el("div", "buttons", hide)];
  }
  const chooser = ruleChooser(choices);
  /** @type {(save: boolean, span: string) => HTMLElement} */
  const allow = (save, span) =>
    action(`Allow ${span}`, save ? "" : "primary", async () => {
      await api.allow({ sandbox, tool, rule: chooser.rule(), save });
      end(`Allowed ${span}`);
    });
  return [chooser.element, el("div", "buttons", allow(false, sandboxOf(refusal).span), allow(true, "for good"), hide)];
}

/**
 * @param {Refusal} refusal
 * @param {End} end
 */
function refusalCard(refusal, end) {
  const [when, content] = [el("span", "when"), el("div", "stack")];
  return {
    element: el("article", "card refusal", cardHeader("bad", words(refusal.reason), refusal, when), content),
    /** @param {Refusal} now */
    update(now) {
      write(when, `${now.count > 1 ? `${count(now.count)} times, last ` : ""}${ago(now.last)}`);
      // Such a message only repeats the card, and may suggest another rule than the chosen one.
      const isRedundant = now.choices.length > 0 && now.reason.endsWith("_not_allowed");
      redraw(content, [canAllow(now), isRedundant], () => [
        now.host && el("p", "url", now.method && `${now.method} `, el("b", "host", authority(now)), now.path),
        !isRedundant && el("p", "note", now.message),
        ...remedies(now, end),
      ]);
    },
  };
}

const attended = attention(view);
/** @type {Cards<Approval | Question>} */
const waiting = new Cards(part("waiting"), {
  make: (item, end) => (item.kind === "question" ? questionCard(item, end) : approvalCard(item, end)),
  attended,
  gone: "No longer waiting",
});
const refusals = new Cards(part("refusals"), { make: refusalCard, attended, gone: "No longer listed" });

/** @param {State} latest */
const undismissed = (latest) => latest.refusals.filter((refusal) => !dismissed.has(refusal.id));

/**
 * What a person could act on, each in a sentence.
 * @param {State} latest
 */
export function needsAttention(latest) {
  state = latest;
  return [...latest.waiting, ...undismissed(latest).filter(canAllow)].map((item) => {
    const { name } = sandboxOf(item);
    if (!("kind" in item)) return { id: item.id, text: plain(`${name} was refused ${authority(item)}`) };
    const wish = item.kind === "question" ? `reach ${item.host}` : `send ${item.method} ${item.url}`;
    return { id: item.id, text: plain(`${name} asks to ${wish}`) };
  });
}

part("dismiss-all").addEventListener("click", () => dismiss(state?.refusals.map((refusal) => refusal.id) ?? []));
part("undismiss").addEventListener("click", () => {
  dismissed.clear();
  dismiss([]);
});

export const inbox = {
  element: view,

  /** @param {State} latest */
  show(latest) {
    state = latest;
    const shown = undismissed(latest);
    waiting.show(latest.waiting);
    refusals.show(shown);
    part("waiting-empty").hidden = !waiting.empty;
    part("refusals-empty").hidden = !refusals.empty;
    part("dismiss-all").hidden = shown.length === 0;
    part("undismiss").hidden = shown.length === latest.refusals.length;
    write(part("undismiss"), `Show ${latest.refusals.length - shown.length} dismissed`);
  },

  /** @type {Record<string, () => void>} */
  keys: { j: () => stepThroughCards(view, 1), k: () => stepThroughCards(view, -1) },
};
