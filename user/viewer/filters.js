// What the menus for filtering and grouping offer.

import { formatShare } from "./format.js";
import { LABEL_LEVEL, LEVELS } from "./profile.js";
import { FACETS } from "./selection.js";

/** @import { Level, Profile, Task } from "./profile.js" */
/** @import { Facet } from "./selection.js" */

/** A menu with more than this is slow to open and no use. The lightest entries are left out. */
const MENU_LIMIT = 300;

/** @type {Record<string, string>} */
const LEVEL_TITLES = {
  pod: "pod",
  container: "container",
  process: "process",
  processName: "process name",
  thread: "thread",
  threadName: "thread name",
};

/** @type {Level[][]} */
const GROUPINGS = [
  ["threadName"],
  ["thread"],
  ["processName"],
  ["process"],
  ["process", "thread"],
  ["container"],
  ["container", "processName"],
  ["container", "process", "thread"],
  ["pod"],
  ["pod", "container"],
];

/**
 * Dots join the levels in an address, and a label's key may have some too.
 * @param {Level} level
 */
const levelText = (level) => level.replaceAll("%", "%25").replaceAll(".", "%2E");

/**
 * @param {string} text from the address
 * @param {Profile} profile
 */
export const parseGrouping = (text, { labelLevels, header }) =>
  text
    ? [...labelLevels, ...LEVELS].filter((level) => text.split(".").includes(levelText(level)))
    : header.group;

/** @param {Level[]} levels */
export const groupingText = (levels) => levels.map(levelText).join(".") || "none";

/**
 * @param {Profile} profile
 * @param {Level[]} current
 * @returns {[string, string][]}
 */
export function groupingOptions({ header: { tasks }, labelLevels }, current) {
  /** @type {Record<string, (task: Task) => boolean>} */
  const isKnown = {
    pod: (task) => task.pod !== "[no pod]",
    container: (task) => task.container !== "[host]",
    process: (task) => task.process !== task.processName,
    processName: (task) => task.process !== task.processName,
    thread: (task) => task.thread !== task.threadName,
    threadName: () => true,
  };
  const useful = GROUPINGS.filter((levels) => levels.every((level) => tasks.some(isKnown[level])));
  const options = [...useful, ...labelLevels.map((level) => [level]), current, []].map((levels) => {
    const titles = levels.map((level) => LEVEL_TITLES[level] ?? level.replace(":", " "));
    const title = titles.join(" › ") || "nothing";
    return /** @type {[string, string]} */ ([groupingText(levels), title]);
  });
  return [...new Map(options)];
}

/**
 * The choices for one filter, heaviest first. A name that several processes or threads share is
 * offered both for all of them and for each.
 * @param {Task[]} tasks
 * @param {Float64Array} weights by task; 0 for those that the other filters exclude
 * @param {Facet} facet
 * @param {string} current
 * @returns {[string, string][]}
 */
export function filterOptions(tasks, weights, facet, current) {
  const [broad, narrow = broad] = FACETS[facet];
  /** @type {Map<string, {weight: number, members: Map<string, number>}>} */
  const families = new Map();
  let total = 0;
  tasks.forEach((task, i) => {
    if (!weights[i]) return;
    const family = families.get(task[broad]) ?? { weight: 0, members: new Map() };
    families.set(task[broad], family);
    family.weight += weights[i];
    family.members.set(task[narrow], (family.members.get(task[narrow]) ?? 0) + weights[i]);
    total += weights[i];
  });

  /** @type {[string, string][]} */
  const options = [["", "all"]];
  const each = Math.max(10, Math.floor(MENU_LIMIT / families.size));
  for (const [name, { weight, members }] of [...families].sort(
    (a, b) => b[1].weight - a[1].weight,
  )) {
    const several = members.size > 1;
    if (several) options.push([name, `${name} ×${members.size} – ${formatShare(weight, total)}`]);
    for (const [member, part] of [...members].sort((a, b) => b[1] - a[1]).slice(0, each)) {
      options.push([member, `${several ? "\u2003" : ""}${member} – ${formatShare(part, total)}`]);
    }
  }
  options.splice(2 * MENU_LIMIT);
  if (!options.some(([value]) => value === current)) options.push([current, current]);
  return options;
}

/**
 * The choices for the filter by label: each key's heaviest values.
 * @param {Profile} profile
 * @param {Float64Array} weights by task; 0 for those that the other filters exclude
 * @param {string} current
 * @returns {[string, string][]}
 */
export function labelOptions({ header: { tasks }, labelLevels }, weights, current) {
  /** @type {Map<string, Map<string, number>>} */
  const keys = new Map(labelLevels.map((level) => [level.slice(LABEL_LEVEL.length), new Map()]));
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  tasks.forEach((task, i) => {
    for (const [key, value] of weights[i] ? task.labels : []) {
      const values = keys.get(key);
      values?.set(value, (values.get(value) ?? 0) + weights[i]);
    }
  });

  /** @type {[string, string][]} */
  const options = [["", "all"]];
  const each = Math.floor(MENU_LIMIT / keys.size);
  // The keys with few values come first, so that a list of requests does not bury them.
  for (const [key, values] of [...keys].sort((a, b) => a[1].size - b[1].size)) {
    for (const [value, weight] of [...values].sort((a, b) => b[1] - a[1]).slice(0, each)) {
      options.push([`${key}=${value}`, `${key}=${value} – ${formatShare(weight, total)}`]);
    }
  }
  if (!options.some(([value]) => value === current)) options.push([current, current]);
  return options;
}
