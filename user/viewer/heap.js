// An event in held bytes. Each sample is a block, which is held from its time until its free.

/** @import { Numbers } from "./payload.js" */
/** @import { Span } from "./state.js" */

/**
 * When each block was freed. The page has its lifetime plus one, or 0 if it was never freed.
 * @param {Float64Array} times
 * @param {Numbers} numbers
 */
export const readFrees = (times, numbers) =>
  numbers
    .fill(new Float64Array(times.length))
    .map((lifetime, block) => (lifetime ? times[block] + lifetime - 1 : Infinity));

/**
 * A span shows the blocks that were allocated within it, and were still held at its end.
 * @param {number} time
 * @param {number} freed
 * @param {Span | null} span
 */
export const isHeld = (time, freed, span) =>
  span ? time >= span.from && time < span.to && freed >= span.to : freed === Infinity;

/**
 * Notes a block in bins that count changes. sumChanges() then gives what each holds at its end.
 * @param {Float64Array} bins
 * @param {number} weight
 * @param {number} allocated in bins from the first
 * @param {number} freed
 */
export function addChanges(bins, weight, allocated, freed) {
  if (allocated < bins.length) bins[Math.max(0, Math.floor(allocated))] += weight;
  if (freed < bins.length) bins[Math.max(0, Math.floor(freed))] -= weight;
}

/** @param {Float64Array} bins */
export function sumChanges(bins) {
  for (let bin = 1; bin < bins.length; bin++) bins[bin] += bins[bin - 1];
}
