// The view's state, kept in the URL's fragment. It names things rather than numbering them, so a
// link also works on a later profile of the same program.

const BLANK = {
  event: "",
  range: "", // FROM-TO, in seconds
  magnify: "", // the same, for the part of the recording that the timeline shows
  container: "",
  pod: "",
  process: "",
  thread: "",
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
    addEventListener("hashchange", () => this.preview(stateFromAddress()));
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
      history[step ? "pushState" : "replaceState"](null, "", fragment);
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
  constructor() {
    /** @type {Map<string, {inputs: unknown[], result: unknown}>} */
    this.last = new Map();
  }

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
 * @param {number} duration
 * @returns {Span | null}
 */
export function parseSpan(text, duration) {
  const [from, end] = text.split("-").map((seconds) => Math.round(Number(seconds) * 1e6));
  const to = Math.min(end, duration);
  return from >= 0 && to > from ? { from, to } : null;
}

/** @param {Span} span */
export const spanText = (span) => `${Math.round(span.from) / 1e6}-${Math.round(span.to) / 1e6}`;
