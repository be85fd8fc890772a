// The console's API: what it gives, and how it is called.

/**
 * @typedef {[name: string, value: string][]} Fields
 * @typedef {Record<string, string | string[]>} Operation
 * @typedef {{width: string, rule: string}} Choice
 *
 * @typedef {object} Body
 * @property {number} [size]
 * @property {string} [text]
 * @property {string} [base64]
 * @property {boolean} [binary]
 * @property {boolean} [truncated]
 * @property {string} [decoded_from]
 */

/**
 * @typedef {object} Source One log.
 * @property {string} id
 * @property {"run" | "serve" | "file"} kind
 * @property {string} name
 * @property {boolean} live
 * @property {number} progress How much of it has been added up, from 0 to 1.
 * @property {string} [error]
 */

/**
 * @typedef {object} Replica One process of a `serve`'s fleet.
 * @property {string} id
 * @property {string} source
 * @property {string} name
 * @property {string} version
 * @property {string} policy Its digest.
 * @property {boolean} draining
 * @property {number} connections
 * @property {number} waiting
 * @property {boolean} [self] The console reaches the others through it.
 */

/**
 * @typedef {Record<"requests" | "refused" | "bytes_up" | "bytes_down" | "tokens" | "cost", number>} Totals
 * @typedef {"requests" | "refused" | "bytes" | "tokens"} Measure
 * @typedef {{start: number, step: number} & Record<Measure, number[]>} Series
 * @typedef {{scope: string, kind: string, amount: number, period?: number, left?: number}} Limit
 * @typedef {{id: string, rule: string, tool: string, expires_at?: string}} AddedRule
 *
 * @typedef {object} Sandbox
 * @property {string} id
 * @property {string} source
 * @property {"run" | "grant" | "tool"} kind
 * @property {string} tool
 * @property {string} [grant]
 * @property {string} [run]
 * @property {string} [program]
 * @property {string} [directory]
 * @property {Record<string, string>} [labels]
 * @property {"live" | "cut" | "ended" | "logged"} state
 * @property {boolean} can_cut
 * @property {Totals} totals
 * @property {Series} series
 * @property {{host: string, requests: number, bytes: number}[]} hosts
 * @property {Limit[]} limits
 * @property {AddedRule[]} rules
 */

/**
 * @typedef {object} Held
 * @property {string} id
 * @property {string} [sandbox]
 * @property {string} created_at
 * @property {string} expires_at
 * @property {string} tool
 * @property {string} [program]
 * @property {string} client
 * @property {string} method
 * @property {string} url
 * @property {string} [justification]
 * @property {string} [replica]
 *
 * @typedef {Held & {kind: "approval", rule: string, credential?: string, operation?: Operation, headers: Fields,
 *   body?: Body, trailers?: Fields, hides_secrets?: boolean}} Approval
 * @typedef {Held & {kind: "question", host: string, count: number, others: string[],
 *   choices: Choice[]}} Question
 */

/**
 * @typedef {object} Refusal A group of like refusals.
 * @property {string} id
 * @property {string} sandbox
 * @property {string} tool
 * @property {string} [program]
 * @property {string} [host]
 * @property {number} [port]
 * @property {string} [method]
 * @property {string} [path]
 * @property {string} reason
 * @property {string} message
 * @property {number} count
 * @property {string} last
 * @property {boolean} can_allow
 * @property {Choice[]} choices
 */

/**
 * @typedef {{sources: Source[], replicas: Replica[], sandboxes: Sandbox[], waiting: (Approval | Question)[],
 *   refusals: Refusal[]}} State
 */

/**
 * @typedef {{model: string, cost?: number, incomplete?: boolean}
 *   & Record<`${"input" | "output" | "cache_read" | "cache_write"}_tokens`, number>} Usage
 *
 * @typedef {{seq: number, time: string, event: string} & Partial<
 *   Record<"id" | "action" | "tool" | "grant" | "client" | "expires_at" | "protocol" | "method" | "scheme" | "host"
 *     | "path" | "query" | "decision" | "reason" | "message" | "rule" | "credential" | "address" | "program"
 *     | "replica" | "policy", string>
 *   & Record<"port" | "status" | "bytes_up" | "bytes_down" | "duration_ms" | "count", number>
 *   & Record<"request_headers" | "response_headers", Fields>
 *   & Record<"request_body" | "response_body", Body>
 *   & {labels: Record<string, string>, decided_by: Record<string, string | number>, usage: Usage,
 *     operation: Operation, findings: Record<"detector" | "where" | "action", string>[], unconfirmed_end: boolean}
 * >} AuditRecord As docs/reference/audit.md has it.
 *
 * @typedef {Partial<Record<"search" | "decision" | "host" | "method" | "tool" | "grant" | "replica", string>>} Filter
 * @typedef {{records: AuditRecord[], newest: number, oldest: number, more: boolean}} Page
 */

const PATIENCE_MS = 15_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if nothing answered.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Takes the token out of the address, where it would be bookmarked and seen on shared screens. */
function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  if (/^[!-~]+$/.test(token) && token !== sessionStorage.getItem("token")) {
    sessionStorage.clear();
    sessionStorage.setItem("token", token);
  }
  history.replaceState(null, "", location.pathname + location.search);
}

// A new token means a new console, which uses the ids of the last one for other things.
adoptToken();
addEventListener("hashchange", () => location.reload());

/**
 * @param {string} path
 * @param {object} [body] Makes it a POST.
 * @returns {Promise<string>}
 */
async function call(path, body) {
  const headers = new Headers({ Authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` });
  if (body) headers.set("Content-Type", "application/json");
  let response, text;
  try {
    response = await fetch(`/api/${path}`, {
      method: body ? "POST" : "GET",
      headers,
      body: body ? JSON.stringify(body) : null,
      cache: "no-store",
      credentials: "omit",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The console does not answer.");
  }
  if (!response.ok) throw new ApiError(response.status, explanation(text) ?? `The console said ${response.status}.`);
  return text;
}

/**
 * @param {string} text
 * @returns {string | undefined}
 */
function explanation(text) {
  try {
    return JSON.parse(text).error.message;
  } catch {
    return undefined;
  }
}

/** @returns {Promise<State>} */
export const state = async () => JSON.parse(await call("state"));

/**
 * @param {Filter & {source: string, limit: number, after?: number, before?: number}} query
 * @returns {Promise<Page & {size: number}>} `size` is the length of its JSON.
 */
export async function records(query) {
  const text = await call("records", query);
  return { ...JSON.parse(text), size: text.length };
}

/**
 * @param {string} id
 * @returns {Promise<Approval>} With all of its body.
 */
export const approval = async (id) => JSON.parse(await call(`waiting/${encodeURIComponent(id)}`));

/** @param {{id: string, decision: "approve" | "deny", message?: string, rule?: string, scope?: string}} terms */
export const answer = (terms) => call("answer", terms);

/** @param {{sandbox: string, tool: string, rule: string, save: boolean}} terms */
export const allow = (terms) => call("allow", terms);

/** @param {{sandbox: string, id: string}} terms */
export const remove = (terms) => call("remove", terms);

/** @param {{sandbox: string}} terms */
export const cut = (terms) => call("cut", terms);
