// Long work that leaves the page responsive. It is written as a generator, which yields wherever the
// browser may take a turn.

import { oncePerFrame } from "./dom.js";

/**
 * @template [Result=void]
 * @typedef {Generator<unknown, Result, void>} Steps
 */

/** Once a frame has had this much work, the next step waits for another frame. */
const FRAME_BUDGET_MS = 10;

/**
 * Runs all the steps now.
 * @template Result
 * @param {Steps<Result>} steps
 */
export function finish(steps) {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/**
 * Returns a function that asks for `work` to be done. If it is under way, it is finished first, so
 * that a stream of changes, such as a drag, still gets drawn. The page is busy until none is left.
 * @param {() => Steps} work
 */
export function overFrames(work) {
  /** @type {Steps | null} */
  let steps = null;
  let wanted = false;
  const resume = oncePerFrame(() => {
    const deadline = performance.now() + FRAME_BUDGET_MS;
    if (!steps) [steps, wanted] = [work(), false];
    try {
      while (steps && performance.now() < deadline) if (steps.next().done) steps = null;
    } finally {
      if (steps || wanted) resume();
      else document.body.ariaBusy = "false";
    }
  });
  return () => {
    wanted = true;
    document.body.ariaBusy = "true";
    resume();
  };
}
