// What each thread did over time: in each bin, how long it ran, waited for a CPU, or was blocked.

import { binWidth, spread } from "./histogram.js";
import { markStacks } from "./selection.js";

/** @import { Profile, ProfileEvent } from "./profile.js" */
/** @import { Filter } from "./selection.js" */
/** @import { Span } from "./state.js" */
/** @import { Steps } from "./steps.js" */

export const THREAD_STATES = ["Running", "Waiting for a CPU", "Blocked"];
export const [RUNNING, RUNNABLE, BLOCKED] = THREAD_STATES.keys();
/** More could not be told apart by scrolling. The least busy threads are left out. */
const MOST_TRACKS = 100;

/**
 * The events that tell what threads did while `event` is in view: it, and its other half, if the
 * profile has both a timer and waits.
 * @param {Profile} profile
 * @param {ProfileEvent} event
 */
export function eventsOfTracks({ events }, event) {
  if (event.name === "wall" || !(event.unit.isTimer || event.unit.weighsTime)) return [event];
  const timer = event.unit.isTimer ? event : events.find(({ unit }) => unit.isTimer);
  const waits = event.unit.weighsTime ? event : events.find(({ unit }) => unit.weighsTime);
  return waits?.name === "wall" ? [waits] : [timer ?? [], waits ?? []].flat();
}

/**
 * By stack: the state of a thread that has it. A wait's stack has a frame that gives its reason.
 * @param {Profile} profile
 * @param {ProfileEvent} event
 */
function statesOfStacks(profile, { unit, name }) {
  const { names, stacks } = profile;
  if (!unit.weighsTime) return new Uint8Array(stacks.cuts.length).fill(RUNNING);
  /** @param {string[]} reasons */
  const having = (...reasons) => {
    const marks = Uint8Array.from(names.texts, (text) => Number(reasons.includes(text)));
    return markStacks(profile, stacks, marks);
  };
  const blocked = name === "wall" ? having("[sleep]", "[I/O]") : null;
  return having("[waiting for a CPU]").map((runnable, stack) => {
    if (runnable) return RUNNABLE;
    return blocked && !blocked[stack] ? RUNNING : BLOCKED;
  });
}

/**
 * @typedef {object} Source
 * @property {ProfileEvent} event
 * @property {Uint8Array} states by stack
 *
 * @typedef {object} Threads
 * @property {Source[]} sources
 * @property {number[]} names of the threads that get a track, busiest first
 * @property {number} omitted
 * @property {Int32Array} rows by task: its place in `names`, or -1
 */

/**
 * @param {Source} source
 * @param {Int32Array} threadOf by task
 * @param {Filter} filter
 * @param {Float64Array} busy by name: the running weight. -1 for a thread that has no sample
 */
function weighThreads({ event, states }, threadOf, { passing, hidden }, busy) {
  const { samples, tasks, stacks, weights } = event;
  for (let i = 0; i < samples; i++) {
    if (!passing[tasks[i]] || hidden?.[stacks[i]]) continue;
    const thread = threadOf[tasks[i]];
    busy[thread] = Math.max(0, busy[thread]) + (states[stacks[i]] === RUNNING ? weights[i] : 0);
  }
}

/**
 * @param {Profile} profile
 * @param {ProfileEvent[]} events
 * @param {Filter} filter
 * @returns {Steps<Threads>}
 */
export function* listThreads(profile, events, filter) {
  const threadOf = /** @type {Int32Array} */ (profile.taskNames.get("thread"));
  const busy = new Float64Array(profile.names.texts.length).fill(-1);
  const sources = [];
  for (const event of events) {
    const source = { event, states: statesOfStacks(profile, event) };
    yield;
    weighThreads(source, threadOf, filter, busy);
    sources.push(source);
    yield;
  }
  const all = [...new Set(threadOf)].filter((thread) => busy[thread] >= 0);
  const names = all.sort((a, b) => busy[b] - busy[a]).slice(0, MOST_TRACKS);
  const rows = threadOf.map((thread, task) => (filter.passing[task] ? names.indexOf(thread) : -1));
  return { sources, names, omitted: all.length - names.length, rows };
}

export class Activity {
  /**
   * @param {Threads} threads
   * @param {Uint8Array | null} hidden by stack
   * @param {Span & {step: number}} span
   * @param {number} mostBins
   */
  constructor({ sources, names, rows }, hidden, span, mostBins) {
    const { event } = sources[0];
    this.from = span.from;
    this.width = binWidth(event, span, mostBins);
    this.count = Math.ceil((span.to - span.from) / this.width);
    /** By row, then by state, then by bin. In microseconds, unless the event counts something. */
    this.amounts = new Float64Array(names.length * THREAD_STATES.length * this.count);
    for (const source of sources) this.add(source, rows, hidden);
    this.isTime = event.unit.isTimer || event.unit.weighsTime;
    const hasWaits = sources.some((source) => source.event.unit.weighsTime);
    /** The amount that fills a track: all of a bin's time, or without waits the highest bar. */
    this.full = hasWaits ? this.width : this.amounts.reduce((a, b) => Math.max(a, b), 1);
  }

  /**
   * @param {Source} source
   * @param {Int32Array} rows
   * @param {Uint8Array | null} hidden
   */
  add({ event, states }, rows, hidden) {
    const { amounts, count, from, width } = this;
    const { samples, tasks, stacks, times, weights, unit, summedUntil } = event;
    const scale = unit.isTimer ? unit.scale / 1000 : 1;
    for (let i = 0; i < samples; i++) {
      const row = rows[tasks[i]];
      if (row < 0 || hidden?.[stacks[i]]) continue;
      const first = (row * THREAD_STATES.length + states[stacks[i]]) * count;
      const end = (times[i] - from) / width;
      if (unit.weighsTime && times[i] >= summedUntil) {
        spread(amounts, first, count, end - weights[i] / width, end, width);
      } else if (end >= 0 && end < count) {
        amounts[first + Math.floor(end)] += weights[i] * scale;
      }
    }
  }

  /**
   * @param {number} row
   * @param {number} state
   * @param {number} bin
   */
  amount(row, state, bin) {
    return this.amounts[(row * THREAD_STATES.length + state) * this.count + bin];
  }
}
