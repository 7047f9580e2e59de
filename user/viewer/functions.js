// Weights by function, under the rules of user/analysis/breakdown.c. A stack counts once for a
// function, however often it recurses.

import { CUT, GROUP, KERNEL } from "./names.js";
import { weighStacks } from "./selection.js";
import { leafOfWait } from "./waits.js";

/** @import { EventInfo, Profile, Stacks } from "./profile.js" */
/** @import { Selection } from "./selection.js" */

/** @typedef {{event: EventInfo, stacks: Stacks, selection: Selection}} InView */

/**
 * The place in `sites` that has the self weight of a stack that is not empty.
 * @param {Profile} profile
 * @param {InView} view
 * @param {number} stack
 */
export function leafOf(profile, view, stack) {
  const ofWait = leafOfWait(profile, view, stack);
  if (ofWait >= 0) return ofWait;
  const { names, siteNames } = profile;
  const { event } = view;
  const { starts, sites } = view.stacks;
  const innermost = starts[stack + 1] - 1;
  for (let at = innermost; event.pastKernel && at >= starts[stack]; at--) {
    const kind = names.kinds[siteNames[sites[at]]];
    if (kind !== KERNEL && kind !== CUT) return at;
  }
  return innermost;
}

/**
 * Adds the groups' weights. A group's self weight is that of its samples without a stack.
 * @param {InView} view
 * @param {Float64Array} self
 * @param {Float64Array} total
 */
function weighGroups({ stacks: { starts }, selection }, self, total) {
  const { count, levels, stacks, tasks, weights } = selection;
  const lastSeenIn = new Int32Array(total.length).fill(-1);
  for (let entry = 0; entry < count && levels.length; entry++) {
    let name = 0;
    for (const level of levels) {
      name = level[tasks[entry]];
      if (lastSeenIn[name] !== entry) total[name] += weights[entry];
      lastSeenIn[name] = entry;
    }
    if (starts[stacks[entry]] === starts[stacks[entry] + 1]) self[name] += weights[entry];
  }
}

/**
 * The self and total weight of each name, and the names that the table lists.
 * @param {Profile} profile
 * @param {InView} view
 */
export function weighFunctions(profile, view) {
  const { names, siteNames, header } = profile;
  const { starts, sites } = view.stacks;
  const weights = weighStacks(profile, view.selection);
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
    self[siteNames[sites[leafOf(profile, view, stack)]]] += weight;
  }
  weighGroups(view, self, total);

  // The first word in another tool's folded stacks may be a function.
  const listed = [...total.keys()].filter(
    (name) => self[name] || (total[name] && (names.kinds[name] !== GROUP || !header.recorded)),
  );
  return { self, total, listed };
}

/**
 * @template Key
 * @param {Map<Key, number>} sums
 * @param {Key} key
 * @param {number} weight
 */
const addTo = (sums, key, weight) => sums.set(key, (sums.get(key) ?? 0) + weight);

/**
 * One function's callers and callees, by name, and its lines, by site. Each stack counts for its
 * innermost call of the function, so no list adds up to more than the function's total. A function
 * that calls itself is not listed as its own caller.
 * @param {Profile} profile
 * @param {InView} view
 * @param {number} name
 */
export function neighboursOf(profile, view, name) {
  const { siteNames } = profile;
  const { starts, sites } = view.stacks;
  const { count, levels, stacks, tasks, weights } = view.selection;
  /** @type {Record<"callers" | "callees" | "lines" | "selfOfLines", Map<number, number>>} */
  const found = {
    callers: new Map(),
    callees: new Map(),
    lines: new Map(),
    selfOfLines: new Map(),
  };
  /**
   * The groups are at negative depths.
   * @type {(entry: number, depth: number) => number}
   */
  const nameAt = (entry, depth) =>
    depth < 0
      ? levels[levels.length + depth][tasks[entry]]
      : siteNames[sites[starts[stacks[entry]] + depth]];

  for (let entry = 0, innermost = -1; entry < count; entry++) {
    const stack = stacks[entry];
    const weight = weights[entry];
    const length = starts[stack + 1] - starts[stack];
    // Entries that share a stack are neighbours.
    if (!entry || stack !== stacks[entry - 1]) {
      innermost = length - 1;
      while (innermost >= 0 && siteNames[sites[starts[stack] + innermost]] !== name) innermost--;
    }
    let depth = innermost;
    while (depth >= -levels.length && nameAt(entry, depth) !== name) depth--;
    if (depth < -levels.length) continue;

    if (depth + 1 < length) addTo(found.callees, nameAt(entry, depth + 1), weight);
    if (depth >= 0) {
      const at = starts[stack] + depth;
      addTo(found.lines, sites[at], weight);
      if (at === leafOf(profile, view, stack)) addTo(found.selfOfLines, sites[at], weight);
    }
    while (depth >= -levels.length && nameAt(entry, depth) === name) depth--;
    if (depth >= -levels.length) addTo(found.callers, nameAt(entry, depth), weight);
  }
  return found;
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
    if (place) addTo(places, place, weight);
  }
  return [...places].sort((a, b) => b[1] - a[1]);
}
