// Turns the viewer's menus into the parameters that ask the agent for the same samples.

import { parseGrouping } from "../filters.js";
import { givenFilters, givenParameters, narrowed, overridden } from "./routes.js";

/** @import { ProfilePage } from "../profile_page.js" */
/** @import { Parameters } from "./routes.js" */

/** @type {Record<string, string>} The nearest that `group-by` has. Labels are spelled alike. */
const ROUTE_LEVELS = {
  pod: "container",
  container: "container",
  process: "process",
  processName: "process",
  thread: "thread",
  threadName: "comm",
};

/** @param {string} name */
export const asGlob = (name) => name.replace(/[\\*?[]/g, "\\$&");

/**
 * The filter for just this label. A comma in its value would begin the next.
 * @param {string} label as KEY=VALUE
 * @returns {[string, string]}
 */
export const labelFilter = (label) => [
  "label",
  label.replace(/=.*/, (value) => asGlob(value).replaceAll(",", "?")),
];

/**
 * The agent's filters, narrowed by those of the page's menus.
 * @param {ProfilePage} page
 */
export function filtersOnScreen(page) {
  const { state } = page.store;
  const { header, events } = page.profile;
  const { event, filter } = page.view();
  const tasks = header.tasks.filter((_, task) => filter.passing[task]);
  const pids = [...new Set(tasks.map((task) => /\((\d+)\)$/.exec(task.process)?.[1]))];
  /** @type {Parameters} */
  const added = [];

  // A container in a pod is shown as POD/NAME.
  const pod = tasks.find((task) => state.container.startsWith(`${task.pod}/`))?.pod ?? "";
  if (state.container) added.push(["container", state.container.slice(pod ? pod.length + 1 : 0)]);
  if (pod || state.pod) added.push(["pod", pod || state.pod]);
  if (state.process || state.thread) {
    const name = state.thread ? tasks[0]?.threadName : tasks[0]?.processName;
    const byPid = pids.length > 0 && pids.length <= 500 && pids.every(Boolean);
    if (byPid) added.push(["pid", pids.join()]);
    if (state.thread || !byPid)
      added.push(["comm", asGlob(name ?? (state.thread || state.process))]);
  }
  if (events.length > 1) added.push(["event", event.name]);
  const filters = overridden(givenFilters(), added);
  return state.label ? narrowed(filters, labelFilter(state.label)) : filters;
}

/**
 * The roots and the frames of the graph.
 * @param {ProfilePage} page
 */
export function shapeOnScreen({ store: { state }, profile }) {
  const levels = new Set(parseGrouping(state.group, profile).map((l) => ROUTE_LEVELS[l] ?? l));
  /** @type {Parameters} */
  const shape = givenParameters(["title", "no-inline"]);
  if (levels.size) shape.push(["group-by", [...levels].join()]);
  return overridden(shape, state.inlined ? [["no-inline", "true"]] : []);
}

/**
 * What the page shows that no parameter can ask for, in words.
 * @param {ProfilePage} page
 */
export function beyondParameters({ store: { state }, profile: { header } }) {
  return [
    (state.zoom || state.focus) && "what lies outside the zoomed frame",
    state.hide && "the hidden functions",
    header.tasks.some((task) => task.thread === state.thread && task.thread !== task.threadName) &&
      "the process's other threads of this name",
  ].filter(Boolean);
}
