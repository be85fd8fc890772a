// All that is known of one record, and the parts of a request that the Inbox shows too.

import { button, complain, el, facts, section } from "./dom.js";
import { isExchange } from "./feed.js";
import { go } from "./route.js";
import { authority, bytes, count, duration, escapedBytes, markedLines, money, words } from "./text.js";

/** @import {AuditRecord, Body, Fields, Operation, Usage} from "./api.js" */

/**
 * How an exchange went, in a word or a status, and the class that colours it.
 * @param {AuditRecord} record
 * @returns {{label: string, tone: "good" | "bad" | "warn" | "open" | "quiet"}}
 */
export function verdict(record) {
  const { event, decision, status, reason } = record;
  if (!isExchange(record)) return { label: words(event), tone: /^(lost|unclean_stop)$/.test(event) ? "warn" : "quiet" };
  if (event === "begin") return { label: "open", tone: "open" };
  if (decision === "deny") return { label: "refused", tone: "bad" };
  const label = String(status ?? (reason ? "failed" : "closed"));
  return { label, tone: decision === "would_deny" || reason || (status ?? 0) >= 400 ? "warn" : "good" };
}

/** @param {Usage} usage */
export function tokensOf(usage) {
  return usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
}

/** @param {Fields | undefined} fields */
export const fieldList = (fields) => facts((fields ?? []).map(([name, value]) => [name, value || " "]), "mono");

/** @param {Operation | Record<string, string | number> | undefined} members */
export function memberList(members) {
  return facts(Object.entries(members ?? {}).map(([name, value]) => [words(name), [value].flat().join(", ")]));
}

/** @param {Body | undefined} body */
export function bodyText(body) {
  if (!body) return undefined;
  const text = body.base64 === undefined ? body.text : escapedBytes(body.base64);
  const notes = [
    body.size !== undefined && bytes(body.size),
    body.decoded_from && `decoded from ${body.decoded_from}`,
    body.base64 !== undefined && "not text",
    body.binary && "not text, so it was not logged",
    body.truncated && "only the start is shown",
  ].filter(Boolean);
  const block = text ? el("pre", "", markedLines(text)) : undefined;
  return el("div", "body", block, notes.length > 0 && el("p", "note", notes.join(", ")));
}

/** @param {Usage | undefined} usage */
function usageList(usage) {
  return usage && facts([
    ["Model", usage.model],
    ["Input", count(usage.input_tokens)],
    ["Output", count(usage.output_tokens)],
    ["Cache read", usage.cache_read_tokens > 0 && count(usage.cache_read_tokens)],
    ["Cache write", usage.cache_write_tokens > 0 && count(usage.cache_write_tokens)],
    ["Cost", usage.cost !== undefined && money(usage.cost)],
    ["Incomplete", usage.incomplete && "A reply ended before it gave its usage"],
  ]);
}

/** @param {AuditRecord} record */
function shortcuts(record) {
  const { host } = record;
  const copy = button("Copy as JSON", "small", () => {
    // As in the log, so that pasting it into a terminal is safe.
    const escape = (/** @type {string} */ unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
    const line = JSON.stringify(record).replace(/[^ -~]/g, escape);
    navigator.clipboard.writeText(line).then(() => (copy.textContent = "Copied"), complain);
  });
  return el("div", "buttons", host && button("Only this host", "small", () => go({ host })), copy);
}

/** @param {AuditRecord} record */
export function describe(record) {
  const { label, tone } = verdict(record);
  const { scheme, method, host, path, query, findings, duration_ms, bytes_up, bytes_down } = record;
  const place = [scheme && `${scheme}://`, el("b", "", authority(record)), path, query && `?${query}`];
  return [
    el("h3", "", el("span", `badge ${tone}`, label), method ?? record.action),
    host && el("p", "url", ...place),
    record.message && el("p", `message ${tone}`, record.message),
    shortcuts(record),
    section("Decision", facts([
      ["Decision", record.decision && words(record.decision)],
      ["Reason", record.reason],
      ["Rule", record.rule],
      ["Policy", record.policy],
      ["Credential", record.credential],
      ["Decided by", memberList(record.decided_by)],
      ["Expires", record.expires_at],
      ["Stands for", record.count && `${count(record.count)} like it`],
    ])),
    section("Secrets found", facts((findings ?? []).map((each) => [each.detector, `${each.where}: ${each.action}`]))),
    section("Usage", usageList(record.usage)),
    section("Operation", memberList(record.operation)),
    section(isExchange(record) ? "Exchange" : "Record", facts([
      ["Time", record.time],
      ["Took", duration_ms !== undefined && duration(duration_ms)],
      ["Status", record.status],
      ["Sent", bytes_up !== undefined && bytes(bytes_up)],
      ["Received", bytes_down !== undefined && bytes(bytes_down)],
      ["End", record.unconfirmed_end && "Not confirmed by TLS, so the body may be cut short"],
      ["Protocol", record.protocol],
      ["Upstream", record.address],
      ["Tool", record.tool],
      ["Program", record.program],
      ["Client", record.client],
      ["Grant", record.grant],
      ["Labels", memberList(record.labels)],
      ["Replica", record.replica],
      ["Id", record.id],
    ])),
    section("Request headers", fieldList(record.request_headers)),
    section("Request body", bodyText(record.request_body)),
    section("Response headers", fieldList(record.response_headers)),
    section("Response body", bodyText(record.response_body)),
    record.event === "request" && record.decision === "allow" && !record.request_headers &&
      el("p", "note", "Headers and bodies are logged only if audit.detail in the policy asks for them."),
  ];
}
