// The view's state, kept in the URL's fragment. It names things rather than numbering them, so a
// link also works on a later profile of the same program. Its keys are in the order of their last
// change, there and here.

import { clamp } from "./dom.js";

/** @import { Steps } from "./steps.js" */

const BLANK = {
  event: "",
  range: "", // FROM-TO, in seconds: from the start, or on a live page since 1970
  magnify: "", // the same, for the part of the recording that the timeline shows
  container: "",
  pod: "",
  process: "",
  thread: "",
  label: "", // KEY=VALUE
  idle: "",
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
  view: "", // FROM-TO, as shares of the graph's width, once it has been zoomed freely
  search: "",
  function: "",
  source: "", // whether the chosen function shows its source
  sort: "",
  table: "",
  tracks: "",
  theme: "",
  lanes: "", // on the agent's page: the order of the overview's containers, if they are shown
  period: "", // there too: the part of the history that the overview shows, as `range`
};

/** @typedef {typeof BLANK} State */
/** @typedef {keyof State} StateKey */

/** These arrange the page, and do not change what it says. Esc leaves them alone. */
const LAYOUT_KEYS = ["table", "tracks", "theme", "lanes", "period"];

/**
 * @param {State} state
 * @param {Partial<State>} changes
 */
function changed(state, changes) {
  const kept = Object.entries(state).filter(([key]) => !(key in changes));
  return /** @type {State} */ ({ ...Object.fromEntries(kept), ...changes });
}

function stateFromAddress() {
  const given = [...new URLSearchParams(location.hash.slice(1))];
  return changed(BLANK, Object.fromEntries(given.filter(([key]) => Object.hasOwn(BLANK, key))));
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
    /** What made the latest step, if it may go on. */
    this.gesture = "";
    // Only the second event fires if Back changes the query too.
    for (const change of ["hashchange", "popstate"]) {
      addEventListener(change, () => {
        this.gesture = "";
        this.preview(stateFromAddress());
      });
    }
  }

  /**
   * Changes the view but not the address, as during a drag.
   * @param {Partial<State>} changes
   */
  preview(changes) {
    const endsFreeZoom = "zoom" in changes && !("view" in changes);
    this.state = changed(this.state, endsFreeZoom ? { view: "", ...changes } : changes);
    for (const listener of this.listeners) listener();
  }

  /**
   * Changes the view, as one step that the browser's Back button undoes.
   * @param {Partial<State>} changes
   * @param {string} gesture changes that follow each other under one name, as in typing, share a step
   */
  set(changes, gesture = "") {
    this.preview(changes);
    const isAddressed = Object.entries(stateFromAddress()).every(
      ([key, value]) => this.state[/** @type {StateKey} */ (key)] === value,
    );
    const method = isAddressed || (gesture && gesture === this.gesture) ? "replace" : "push";
    if (!isAddressed) this.gesture = gesture;
    try {
      history[`${method}State`](null, "", this.addressOf(this.state) + fragmentOf(this.state));
    } catch {
      // Sandboxed previews have no address to write to. The view works without one.
    }
  }

  /** The settings that are in force, the latest last. */
  settings() {
    const keys = /** @type {StateKey[]} */ (Object.keys(this.state));
    return keys.filter((key) => this.state[key] && !LAYOUT_KEYS.includes(key));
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
    if (!this.holds(stage, inputs)) this.last.set(stage, { inputs, result: compute() });
    return /** @type {Result} */ (this.last.get(stage)?.result);
  }

  /**
   * The same for a stage that pauses.
   * @template Result
   * @param {string} stage
   * @param {unknown[]} inputs
   * @param {() => Steps<Result>} compute
   * @returns {Steps<Result>}
   */
  *runInSteps(stage, inputs, compute) {
    if (!this.holds(stage, inputs)) this.last.set(stage, { inputs, result: yield* compute() });
    return /** @type {Result} */ (this.last.get(stage)?.result);
  }

  /**
   * @param {string} stage
   * @param {unknown[]} inputs
   */
  holds(stage, inputs) {
    return this.last.get(stage)?.inputs.every((input, i) => input === inputs[i]);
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
