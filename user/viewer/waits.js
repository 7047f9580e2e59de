// The stacks of waits, as user/profile/wait_stack.h lays them out, and the code that made others
// wait, by the rules of user/analysis/blame.c.

import { GROUP } from "./names.js";
import { weighStacks } from "./selection.js";

/** @import { InView } from "./functions.js" */
/** @import { Profile, Stacks } from "./profile.js" */

/** Of enum frame_role. */
const ROLE = { kernel: 1, own: 4, state: 5, waker: 6 };

/** @type {(profile: Profile, stacks: Stacks, at: number) => number} */
const roleAt = ({ header, siteNames }, { sites }, at) => header.roles[siteNames[sites[at]] - 1];

/**
 * Draws the wakers' marks like threads, so that the eye finds where one stack ends.
 * @param {Profile} profile
 */
export function styleWakers({ header, names }) {
  header.roles.forEach((role, index) => {
    if (role < ROLE.waker) return;
    names.styles[index + 1] = GROUP;
    names.titles[GROUP] = "Group or waker";
  });
}

/**
 * The place of the innermost of the program's own functions, from `first` up to `end`. Failing
 * that, it is a runtime's or the C library's, or else -1.
 * @param {Profile} profile
 * @param {Stacks} stacks
 * @param {number} first
 * @param {number} end
 */
function ownPlace(profile, stacks, first, end) {
  let [place, best] = [-1, ROLE.kernel];
  for (let at = end - 1; at >= first && best < ROLE.own; at--) {
    const role = roleAt(profile, stacks, at);
    if (role > best && role <= ROLE.own) [place, best] = [at, role];
  }
  return place;
}

/**
 * The place in `sites` that has the self weight of a wait, or -1 if the stack is not a wait's.
 * @param {Profile} profile
 * @param {InView} view
 * @param {number} stack
 */
export function leafOfWait(profile, { event, stacks }, stack) {
  if (!profile.header.roles.length) return -1;
  const first = stacks.starts[stack];
  let state = stacks.starts[stack + 1] - 1;
  while (state >= first && roleAt(profile, stacks, state) !== ROLE.state) state--;
  if (state < first) return -1;
  const own = event.pastKernel ? ownPlace(profile, stacks, first, state) : -1;
  return own < 0 ? state : own;
}

/**
 * The place of the function that a wait is blamed on, or -1 unless a thread ended it.
 * @param {Profile} profile
 * @param {Stacks} stacks
 * @param {number} stack
 */
function culpritOf(profile, stacks, stack) {
  const [first, end] = [stacks.starts[stack], stacks.starts[stack + 1]];
  let mark = end - 1;
  while (mark >= first && roleAt(profile, stacks, mark) < ROLE.state) mark--;
  if (mark < first || roleAt(profile, stacks, mark) !== ROLE.waker) return -1;
  return Math.max(mark, ownPlace(profile, stacks, mark, end));
}

/**
 * @typedef {object} Blame
 * @property {Float64Array} caused by name, the time that others waited for it
 * @property {Map<number, Map<number, number>>} waiters the same, divided by the name that waited
 * @property {number} total
 */

/**
 * @param {Profile} profile
 * @param {InView} view
 * @returns {Blame}
 */
export function weighBlame(profile, view) {
  const { siteNames, names, header } = profile;
  const { sites } = view.stacks;
  /** @type {Blame} */
  const blame = { caused: new Float64Array(names.texts.length), waiters: new Map(), total: 0 };
  if (!header.roles.includes(ROLE.waker)) return blame;
  weighStacks(profile, view.selection).forEach((weight, stack) => {
    const place = weight ? culpritOf(profile, view.stacks, stack) : -1;
    if (place < 0) return;
    const culprit = siteNames[sites[place]];
    const waiter = siteNames[sites[leafOfWait(profile, view, stack)]];
    const waiters = blame.waiters.get(culprit) ?? new Map();
    blame.waiters.set(culprit, waiters.set(waiter, (waiters.get(waiter) ?? 0) + weight));
    blame.caused[culprit] += weight;
    blame.total += weight;
  });
  return blame;
}
