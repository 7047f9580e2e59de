// Which samples are in view, summed by stack and group.

import { isHeld } from "./heap.js";

/** @import { Level, Profile, ProfileEvent, Stacks, Task, TaskLevel } from "./profile.js" */

/** @import { Span } from "./state.js" */
/** @import { Steps } from "./steps.js" */

/**
 * @typedef {object} Selection One entry for each distinct pair of group and stack.
 * @property {number} count
 * @property {Int32Array} stacks
 * @property {Int32Array} tasks any one task of the group
 * @property {Float64Array} weights
 * @property {Int32Array[]} levels for each level of grouping, every task's name
 * @property {number} total
 */

/** @typedef {"container" | "pod" | "process" | "thread"} Facet */

/**
 * The names that each filter accepts: `cc1` is every such process, and `cc1 (123)` just one.
 * @type {Record<Facet, TaskLevel[]>}
 */
export const FACETS = {
  pod: ["pod"],
  container: ["container"],
  process: ["processName", "process"],
  thread: ["threadName", "thread"],
};

export const FACET_NAMES = /** @type {Facet[]} */ (Object.keys(FACETS));

/**
 * @typedef {object} Filter
 * @property {Uint8Array} passing by task
 * @property {Uint8Array | null} hidden by stack
 */

/**
 * @param {Task[]} tasks
 * @param {Record<Facet | "label" | "idle", string>} filters `label` is KEY=VALUE
 */
export function tasksPassing(tasks, filters) {
  const active = FACET_NAMES.filter((facet) => filters[facet]);
  /** @param {Task} task */
  const passes = (task) =>
    !(filters.idle && task.isIdle) &&
    active.every((facet) => FACETS[facet].some((level) => task[level] === filters[facet])) &&
    (!filters.label || task.labels.some((label) => label.join("=") === filters.label));
  return Uint8Array.from(tasks, (task) => Number(passes(task)));
}

/**
 * How much of a sample lies within a span. One that weighs time ended at its time stamp.
 * @param {ProfileEvent} event
 * @param {number} sample
 * @param {Span | null} span
 */
function weightWithin(event, sample, span) {
  const weight = event.weights[sample];
  if (event.frees) return isHeld(event.times[sample], event.frees[sample], span) ? weight : 0;
  if (!span) return weight;
  const time = event.times[sample];
  if (!event.unit.weighsTime || time < event.summedUntil)
    return time >= span.from && time < span.to ? weight : 0;
  return Math.max(0, Math.min(time, span.to) - Math.max(time - weight, span.from));
}

/**
 * @param {ProfileEvent} event
 * @param {number} taskCount
 * @param {Uint8Array | null} hidden by stack
 * @param {Span | null} span
 */
export function weighTasks(event, taskCount, hidden, span) {
  const weights = new Float64Array(taskCount);
  for (let i = 0; i < event.samples; i++) {
    if (!hidden?.[event.stacks[i]]) weights[event.tasks[i]] += weightWithin(event, i, span);
  }
  return weights;
}

/**
 * For each task, its group: the first task with the same names. -1 if it is filtered out.
 * @param {Uint8Array} passing
 * @param {Int32Array[]} levels
 */
function groupsOfTasks(passing, levels) {
  const groups = new Map();
  return Int32Array.from(passing, (passes, task) => {
    if (!passes) return -1;
    const key = levels.map((names) => names[task]).join();
    if (!groups.has(key)) groups.set(key, task);
    return groups.get(key);
  });
}

/**
 * Links the samples in view into a list for each group, so that no hash table is needed.
 * @param {ProfileEvent} event
 * @param {Int32Array} groups
 * @param {Uint8Array | null} hidden
 * @param {Span | null} span
 */
function listByGroup(event, groups, hidden, span) {
  const heads = new Int32Array(groups.length).fill(-1);
  const next = new Int32Array(event.samples);
  let listed = 0;
  for (let i = event.samples - 1; i >= 0; i--) {
    const group = groups[event.tasks[i]];
    if (group < 0 || hidden?.[event.stacks[i]] || !weightWithin(event, i, span)) continue;
    next[i] = heads[group];
    heads[group] = i;
    listed++;
  }
  return { heads, next, listed };
}

/**
 * @param {Profile} profile
 * @param {ProfileEvent} event
 * @param {Filter} filter
 * @param {Span | null} span
 * @param {Level[]} grouping
 * @returns {Steps<Selection>}
 */
export function* selectSamples(profile, event, { passing, hidden }, span, grouping) {
  const levels = grouping.map((level) => /** @type {Int32Array} */ (profile.taskNames.get(level)));
  const lists = listByGroup(event, groupsOfTasks(passing, levels), hidden, span);
  yield;
  const stackCount = profile.stacks.cuts.length;
  const entries = sumLists(event, lists, span, stackCount);
  yield;
  return sortedByStack({ ...entries, levels }, stackCount);
}

/**
 * @param {ProfileEvent} event
 * @param {ReturnType<typeof listByGroup>} lists
 * @param {Span | null} span
 * @param {number} stackCount
 */
function sumLists(event, { heads, next, listed }, span, stackCount) {
  const stacks = new Int32Array(listed);
  const tasks = new Int32Array(listed);
  const weights = new Float64Array(listed);
  const entryOf = new Int32Array(stackCount).fill(-1);
  let count = 0;
  let total = 0;

  for (let group = 0; group < heads.length; group++) {
    const firstOfGroup = count;
    for (let i = heads[group]; i >= 0; i = next[i]) {
      const stack = event.stacks[i];
      if (entryOf[stack] < firstOfGroup) {
        stacks[count] = stack;
        tasks[count] = group;
        entryOf[stack] = count++;
      }
      const weight = weightWithin(event, i, span);
      weights[entryOf[stack]] += weight;
      total += weight;
    }
  }
  return { count, stacks, tasks, weights, total };
}

/**
 * Stacks are stored in order from the root. With entries in that order too, building a tree reads
 * memory in sequence rather than at random.
 * @param {Selection} selection
 * @param {number} stackCount
 * @returns {Selection}
 */
function sortedByStack(selection, stackCount) {
  const { count } = selection;
  const places = new Int32Array(stackCount + 1);
  for (let i = 0; i < count; i++) places[selection.stacks[i] + 1]++;
  for (let stack = 0; stack < stackCount; stack++) places[stack + 1] += places[stack];

  const stacks = new Int32Array(count);
  const tasks = new Int32Array(count);
  const weights = new Float64Array(count);
  for (let i = 0; i < count; i++) {
    const place = places[selection.stacks[i]]++;
    stacks[place] = selection.stacks[i];
    tasks[place] = selection.tasks[i];
    weights[place] = selection.weights[i];
  }
  return { ...selection, stacks, tasks, weights };
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 */
export function weighStacks(profile, selection) {
  const weights = new Float64Array(profile.stacks.cuts.length);
  for (let i = 0; i < selection.count; i++) weights[selection.stacks[i]] += selection.weights[i];
  return weights;
}

/**
 * Marks the stacks that hold a marked name.
 * @param {Profile} profile
 * @param {Stacks} stacks
 * @param {Uint8Array} marks by name
 */
export function markStacks({ siteNames }, { starts, sites }, marks) {
  const marked = new Uint8Array(starts.length - 1);
  for (let stack = 0; stack < marked.length; stack++) {
    let at = starts[stack];
    while (at < starts[stack + 1] && !marks[siteNames[sites[at]]]) at++;
    marked[stack] = Number(at < starts[stack + 1]);
  }
  return marked;
}
