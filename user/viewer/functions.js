// Weights by function. A stack counts once for a function, however often it recurses.

/** @import { Profile, Stacks } from "./profile.js" */

/**
 * @param {Profile} profile
 * @param {Stacks} stacks
 * @param {Float64Array} weights by stack
 */
export function weighFunctions({ names, siteNames }, { starts, sites }, weights) {
  const self = new Float64Array(names.texts.length);
  const total = new Float64Array(names.texts.length);
  const lastSeenIn = new Int32Array(names.texts.length).fill(-1);
  for (let stack = 0; stack < weights.length; stack++) {
    const weight = weights[stack];
    const end = starts[stack + 1];
    if (!weight || starts[stack] === end) continue;
    for (let at = starts[stack]; at < end; at++) {
      const name = siteNames[sites[at]];
      if (lastSeenIn[name] !== stack) total[name] += weight;
      lastSeenIn[name] = stack;
    }
    self[siteNames[sites[end - 1]]] += weight;
  }
  return { self, total };
}

/** Sums weights by key, counting each stack once for a key. */
class Tally {
  /** @param {number} keys */
  constructor(keys) {
    /** @type {Map<number, number>} */
    this.weights = new Map();
    this.lastSeenIn = new Int32Array(keys).fill(-1);
  }

  /**
   * @param {number} key
   * @param {number} stack
   * @param {number} weight
   */
  add(key, stack, weight) {
    if (this.lastSeenIn[key] === stack) return;
    this.lastSeenIn[key] = stack;
    this.weights.set(key, (this.weights.get(key) ?? 0) + weight);
  }
}

/**
 * One function's callers and callees, by name, and its own lines, by site.
 * @param {Profile} profile
 * @param {Stacks} stacks
 * @param {Float64Array} weights by stack
 * @param {number} name
 */
export function neighboursOf({ names, siteNames }, { starts, sites }, weights, name) {
  const callers = new Tally(names.texts.length);
  const callees = new Tally(names.texts.length);
  const lines = new Tally(siteNames.length);
  for (let stack = 0; stack < weights.length; stack++) {
    const weight = weights[stack];
    for (let at = starts[stack]; weight && at < starts[stack + 1]; at++) {
      if (siteNames[sites[at]] !== name) continue;
      lines.add(sites[at], stack, weight);
      if (at > starts[stack]) callers.add(siteNames[sites[at - 1]], stack, weight);
      if (at + 1 < starts[stack + 1]) callees.add(siteNames[sites[at + 1]], stack, weight);
    }
  }
  return { callers: callers.weights, callees: callees.weights, lines: lines.weights };
}

/**
 * Turns weights by site into weights by place in the source, heaviest first.
 * @param {Profile} profile
 * @param {Map<number, number>} bySite
 */
export function weighPlaces(profile, bySite) {
  /** @type {Map<string, number>} */
  const places = new Map();
  for (const [site, weight] of bySite) {
    const place = profile.place(site);
    if (place) places.set(place, (places.get(place) ?? 0) + weight);
  }
  return [...places].sort((a, b) => b[1] - a[1]);
}
