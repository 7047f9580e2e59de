// The view's state, kept in the URL's fragment. It names things rather than numbering them, so a
// link also works on a later profile of the same program.

import { clamp } from "./dom.js";

const BLANK = {
  event: "",
  range: "", // FROM-TO, in seconds: from the start, or on a live page since 1970
  magnify: "", // the same, for the part of the recording that the timeline shows
  container: "",
  pod: "",
  process: "",
  thread: "",
  label: "", // KEY=VALUE
  group: "",
  inlined: "",
  recursion: "",
  inverted: "",
  icicle: "",
  order: "",
  width: "",
  focus: "",
  hide: "",
  zoom: "",
  search: "",
  function: "",
  sort: "",
  table: "",
  theme: "",
  lanes: "", // on the agent's page: the order of the overview's containers, if they are shown
  period: "", // there too: the part of the history that the overview shows, as `range`
};

/** @typedef {typeof BLANK} State */
/** @typedef {keyof State} StateKey */

const STATE_KEYS = /** @type {StateKey[]} */ (Object.keys(BLANK));

function stateFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = { ...BLANK };
  for (const key of STATE_KEYS) state[key] = given.get(key) ?? "";
  return state;
}

/** @param {State} state */
export function fragmentOf(state) {
  const entries = Object.entries(state).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}

export class Store {
  constructor() {
    this.state = stateFromAddress();
    /** @type {(() => void)[]} */
    this.listeners = [];
    /**
     * What precedes the fragment in a state's address. Empty leaves it as it is.
     * @type {(state: State) => string}
     */
    this.addressOf = () => "";
    // Only the second event fires if Back changes the query too.
    for (const change of ["hashchange", "popstate"]) {
      addEventListener(change, () => this.preview(stateFromAddress()));
    }
  }

  /**
   * Changes the view but not the address, as during a drag.
   * @param {Partial<State>} changes
   */
  preview(changes) {
    this.state = { ...this.state, ...changes };
    for (const listener of this.listeners) listener();
  }

  /**
   * @param {Partial<State>} changes
   * @param {boolean} step whether the browser's Back button should undo just this
   */
  set(changes, step = true) {
    this.preview(changes);
    const fragment = fragmentOf(this.state);
    if (fragment === (location.hash || "#")) return;
    try {
      history[step ? "pushState" : "replaceState"](null, "", this.addressOf(this.state) + fragment);
    } catch {
      // Sandboxed previews have no address to write to. The view works without one.
    }
  }

  /** @param {StateKey} key */
  toggle(key, on = "1") {
    this.set({ [key]: this.state[key] === on ? "" : on });
  }
}

/** Remembers the result of each stage of a computation, for as long as its inputs stay the same. */
export class Stages {
  /** @type {Map<string, {inputs: unknown[], result: unknown}>} */
  last = new Map();

  /**
   * @template Result
   * @param {string} stage
   * @param {unknown[]} inputs
   * @param {() => Result} compute
   */
  run(stage, inputs, compute) {
    let last = this.last.get(stage);
    if (!last || last.inputs.some((input, i) => input !== inputs[i])) {
      this.last.set(stage, (last = { inputs, result: compute() }));
    }
    return /** @type {Result} */ (last.result);
  }
}

/** @typedef {{from: number, to: number}} Span In microseconds from the start; `to` is excluded. */

/**
 * @param {string} text
 * @param {number} origin the profile's start in the address's terms, in microseconds
 * @returns {Span | null}
 */
export function parseSpan(text, origin) {
  const [from, to] = text.split("-").map((seconds) => Math.round(Number(seconds) * 1e6) - origin);
  return to > from && Number.isFinite(to - from) ? { from, to } : null;
}

/**
 * The part of a span that a profile covers, which may be empty.
 * @param {Span} span
 * @param {number} duration
 * @returns {Span}
 */
export const spanWithin = ({ from, to }, duration) => ({
  from: clamp(from, 0, duration),
  to: clamp(to, 0, duration),
});

/**
 * @param {Span} span
 * @param {number} origin
 */
export const spanText = ({ from, to }, origin) =>
  [from, to].map((time) => (origin + Math.round(time)) / 1e6).join("-");
