// The records that Live shows: an unbroken stretch of each chosen log, bounded in number and in size.

import * as api from "./api.js";

/** @import {AuditRecord, Filter} from "./api.js" */
/** @typedef {{key: string, source: string, record: AuditRecord}} Row */

const PAGE_RECORDS = 200;
const KEPT_WHILE_FOLLOWING = 1000;
const MOST_RECORDS = 10_000;
const MOST_CHARACTERS = 32 << 20;

/** @param {AuditRecord} record */
export const isExchange = ({ event }) => event === "request" || event === "tunnel" || event === "begin";

/** A stretch of one log. */
class Track {
  /** @type {{rows: Row[], oldest: number, size: number}[]} Newest first. */
  pages = [];
  /** @type {number | undefined} */
  newest;
  oldest = 0;
  hasOlder = false;
  skippedAt = -Infinity;

  /**
   * @param {string} source
   * @param {Filter} filter
   */
  constructor(source, filter) {
    this.query = { ...filter, source, limit: PAGE_RECORDS };
  }

  get length() {
    return this.pages.reduce((sum, page) => sum + page.rows.length, 0);
  }

  get size() {
    return this.pages.reduce((sum, page) => sum + page.size, 0);
  }

  /** The time before which records may be missing. */
  get horizon() {
    return (this.hasOlder && this.pages.at(-1)?.rows.at(-1)?.record.time) || "";
  }

  /** @param {{after?: number, before?: number}} range */
  async read(range) {
    const { source } = this.query;
    const { records, ...page } = await api.records({ ...this.query, ...range });
    const rows = records.map((record) => ({
      key: `${source} ${record.replica} ${record.seq} ${record.time}`,
      source,
      record,
    }));
    return { ...page, rows };
  }

  /** @param {Awaited<ReturnType<Track["read"]>>} page */
  addNewer(page) {
    // Beginning again leaves no gap: what was skipped is read as older records are.
    if (this.newest === undefined || page.more || page.newest < this.newest) {
      if (this.newest !== undefined && page.more) this.skippedAt = performance.now();
      this.pages = [];
      this.oldest = page.oldest;
      this.hasOlder = page.more;
    }
    this.newest = page.newest;
    if (page.rows.length === 0) return;
    this.pages.unshift(page);
    while (this.pages.length > 1 && (this.length > KEPT_WHILE_FOLLOWING || this.size > MOST_CHARACTERS)) {
      this.pages.pop();
      this.oldest = this.pages.at(-1)?.oldest ?? page.oldest;
      this.hasOlder = true;
    }
  }

  /** @param {Awaited<ReturnType<Track["read"]>>} page */
  addOlder(page) {
    if (page.rows.length > 0) this.pages.push(page);
    this.oldest = page.oldest;
    this.hasOlder = page.more;
  }
}

export class Feed {
  /** @type {Row[]} Newest first. */
  rows = [];
  /** @type {Track[]} */
  #tracks = [];
  #filter = "";

  /**
   * Keeps what it has of logs that are still chosen.
   * @param {string[]} sources
   * @param {Filter} filter
   * @returns {boolean} Whether the choice is a new one.
   */
  choose(sources, filter) {
    const kept = this.#filter === JSON.stringify(filter) ? this.#tracks : [];
    const tracks = sources.map((id) => kept.find((track) => track.query.source === id) ?? new Track(id, filter));
    if (tracks.length === this.#tracks.length && tracks.every((track) => this.#tracks.includes(track))) return false;
    this.#filter = JSON.stringify(filter);
    this.#tracks = tracks;
    this.#merge();
    return true;
  }

  get opening() {
    return this.#tracks.some((track) => track.newest === undefined);
  }

  get hasOlder() {
    return this.#tracks.some((track) => track.hasOlder);
  }

  get full() {
    const size = this.#tracks.reduce((sum, track) => sum + track.size, 0);
    return this.rows.length >= MOST_RECORDS || size >= MOST_CHARACTERS;
  }

  get skippedAt() {
    return Math.max(...this.#tracks.map((track) => track.skippedAt));
  }

  /** @param {() => boolean} held Asked again once an answer is here, since the rows may be in use by then. */
  async readNewer(held) {
    await this.#each(this.#tracks, async (track) => {
      const wanted = () => track.newest === undefined || !held();
      if (!wanted()) return;
      const page = await track.read({ after: track.newest });
      if (wanted()) track.addNewer(page);
    });
  }

  async readOlder() {
    const horizon = this.#horizon();
    const behind = this.#tracks.filter((track) => track.hasOlder && [horizon, ""].includes(track.horizon));
    await this.#each(behind, async (track) => track.addOlder(await track.read({ before: track.oldest })));
  }

  /**
   * One log's failure does not hold up the others.
   * @param {Track[]} tracks
   * @param {(track: Track) => Promise<void>} read
   */
  async #each(tracks, read) {
    const results = await Promise.allSettled(tracks.map(read));
    this.#merge();
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  #horizon() {
    return this.#tracks.reduce((latest, { horizon }) => (horizon > latest ? horizon : latest), "");
  }

  #merge() {
    const ended = new Set();
    this.rows = this.#tracks.flatMap((track) => track.pages.flatMap((page) => page.rows)).filter(({ record }) => {
      if (record.event === "begin") return !ended.has(record.id);
      if (isExchange(record)) ended.add(record.id);
      return true;
    });
    if (this.#tracks.length < 2) return;
    const horizon = this.#horizon();
    this.rows = this.rows.filter((row) => row.record.time >= horizon);
    this.rows.sort((a, b) => Number(a.record.time < b.record.time) - Number(a.record.time > b.record.time));
  }
}
