// A profile's tables, as user/export/html.c writes them.

import { describeAmount, formatBytes, formatCount, formatTime, plural } from "./format.js";
import { readFrees } from "./heap.js";
import { GROUP, JIT, Names, STYLES } from "./names.js";

/** @import { Quantity } from "./format.js" */
/** @import { Numbers } from "./payload.js" */
/** @import { Span } from "./state.js" */

/**
 * @typedef {object} Unit What an event's weights mean, as user/profile/weight.h has it.
 * @property {string} singular
 * @property {string} plural
 * @property {boolean} weighsTime a sample weighs the microseconds that it lasted
 * @property {boolean} weighsBytes
 * @property {boolean} isHeap a sample is a block, which may have been freed
 * @property {boolean} isTimer a sample is a tick of a clock
 * @property {Quantity} quantity
 * @property {number} scale the amount of `quantity` that a weight of 1 stands for
 *
 * @typedef {object} EventInfo
 * @property {string} name
 * @property {number} samples the length of its columns
 * @property {number} held how many samples those stand for, which is more if some were summed
 * @property {Unit} unit
 * @property {boolean} pastKernel self weight goes to the innermost function outside the kernel
 * @property {number} taken
 * @property {number} delivered
 * @property {number} overwritten
 * @property {number} dropped
 * @property {number} late
 * @property {number} hardwareLost
 * @property {number} throttled in microseconds
 * @property {Remark[]} remarks
 * @property {Quality} quality
 *
 * @typedef {object} Samples
 * @property {Float64Array} times microseconds from the start
 * @property {Int32Array} stacks
 * @property {Int32Array} tasks
 * @property {Float64Array} weights
 * @property {number} summedUntil earlier samples are sums, so even a wait among them has no length
 * @property {Float64Array | null} frees of a heap: when each block was freed, or Infinity
 *
 * @typedef {EventInfo & Samples} ProfileEvent
 * @typedef {{kind: number, event: number, from: number, to: number, count: number}} Loss
 * @typedef {"pod" | "container" | "process" | "processName" | "thread" | "threadName"} TaskLevel
 * @typedef {TaskLevel | `label:${string}`} Level
 * @typedef {Record<TaskLevel, string> & {labels: [string, string][], isIdle: boolean}} Task Its
 *   name at each level of grouping, its labels as keys and values, and whether it only waited for work.
 *
 * @typedef {object} Stacks Stack `i` is `sites` from `starts[i]` to `starts[i + 1]`, root first.
 * @property {Int32Array} starts
 * @property {Int32Array} sites
 *
 * @typedef {{kind: number, caption: string, brief: string, text: string}} Remark As in remarks.h.
 *
 * @typedef {object} Quality A cure is empty where there is none.
 * @property {string[]} cutCures by enum bd_cut
 * @property {string} filesCure
 * @property {string} generatedCure
 * @property {number} named frames, by weight
 * @property {number} nameless
 *
 * @typedef {object} LiveInfo As struct html_live.
 * @property {string} filters
 * @property {boolean} beginsLate
 * @property {boolean} hasNoTarget
 * @property {number} origin the start, in microseconds since 1970
 * @property {number} end likewise, rounded up
 *
 * @typedef {object} SummedPart A span whose samples were summed over steps, and moved to their starts.
 * @property {number} from
 * @property {number} to
 * @property {number} step
 * @property {number} phase how long before `from` its first step begins
 *
 * @typedef {object} ProfileHeader
 * @property {string} title
 * @property {string} host
 * @property {string} kernel
 * @property {string} architecture
 * @property {number} cpus
 * @property {number} wallStart milliseconds since 1970, or 0
 * @property {number} duration microseconds; 0 if the samples have no times
 * @property {boolean} recorded by backdraft, which keeps a ledger; folded stacks have none
 * @property {Remark[]} remarks
 * @property {{delivered: number, dropped: number, resyncs: number}} metadata
 * @property {Level[]} group
 * @property {string[]} cuts why a stack was cut, by enum bd_cut
 * @property {[string, string][]} languages the module that holds the frames of each, and its name
 * @property {EventInfo[]} events
 * @property {Loss[]} losses
 * @property {SummedPart[]} summed
 * @property {Task[]} tasks
 * @property {string[]} frameNames
 * @property {number[]} roles of the frame names, by enum frame_role; empty without waits
 * @property {string[]} strings the paths of binaries and source files
 * @property {import("./source.js").Excerpt[] | null} excerpts only from `report --source`
 * @property {LiveInfo | null} live
 */

/** @type {TaskLevel[]} */
export const LEVELS = ["pod", "container", "process", "processName", "thread", "threadName"];

export const LABEL_LEVEL = "label:";

/**
 * @param {Task} task
 * @param {Level} level
 */
function nameAt(task, level) {
  if (!level.startsWith(LABEL_LEVEL)) return task[/** @type {TaskLevel} */ (level)];
  return task.labels.find(([key]) => LABEL_LEVEL + key === level)?.[1] ?? "[unlabelled]";
}

/** A program chooses its keys, so only this many of them become levels. */
const LABEL_LEVELS_MAX = 24;

/**
 * The levels of the labels that were asked for, and then of those that most tasks have.
 * @param {ProfileHeader} header
 */
function labelLevelsOf({ tasks, group }) {
  /** @type {Map<Level, number>} */
  const counts = new Map();
  for (const [key] of tasks.flatMap((task) => task.labels)) {
    counts.set(`${LABEL_LEVEL}${key}`, (counts.get(`${LABEL_LEVEL}${key}`) ?? 0) + 1);
  }
  const common = [...counts].sort((a, b) => b[1] - a[1]).slice(0, LABEL_LEVELS_MAX);
  const asked = group.filter((level) => level.startsWith(LABEL_LEVEL));
  return [...new Set([...asked, ...common.map(([level]) => level).sort()])];
}

/** @param {Numbers} numbers */
function readStacks(numbers) {
  const count = numbers.next();
  const sites = new Int32Array(numbers.next());
  const starts = new Int32Array(count + 1);
  const cuts = new Uint8Array(count);
  for (let stack = 0, at = 0, previous = 0; stack < count; stack++) {
    cuts[stack] = numbers.next();
    const shared = numbers.next();
    sites.copyWithin(at, previous, previous + shared);
    previous = at;
    at += shared;
    for (let rest = numbers.next(); rest; rest--) sites[at++] = numbers.next();
    starts[stack + 1] = at;
  }
  return { starts, sites, cuts };
}

/**
 * @param {EventInfo} event
 * @param {Numbers} numbers
 * @param {number} summedUntil
 * @returns {ProfileEvent}
 */
function readSamples(event, numbers, summedUntil) {
  const times = numbers.fill(new Float64Array(event.samples));
  for (let i = 0, time = 0; i < times.length; i++) {
    times[i] = time += times[i] % 2 ? -(times[i] + 1) / 2 : times[i] / 2;
  }
  return {
    ...event,
    times,
    summedUntil,
    stacks: numbers.fill(new Int32Array(event.samples)),
    tasks: numbers.fill(new Int32Array(event.samples)),
    weights: numbers.fill(new Float64Array(event.samples)),
    frees: event.unit.isHeap ? readFrees(times, numbers) : null,
  };
}

export class Profile {
  /**
   * @param {ProfileHeader} header
   * @param {Numbers} numbers
   */
  constructor(header, numbers) {
    this.header = header;
    /** A live window moves on, so the address dates its spans by the clock. */
    this.origin = header.live?.origin ?? 0;
    this.names = new Names(header.frameNames, numbers);

    // A site is one line of one function.
    const count = numbers.next();
    this.siteNames = numbers.fill(new Int32Array(count)).map((name) => name + 1);
    this.siteModules = numbers.fill(new Int32Array(count));
    this.siteFiles = numbers.fill(new Int32Array(count));
    this.siteLines = numbers.fill(new Int32Array(count));
    this.siteInlined = numbers.fill(new Int32Array(count));

    this.stacks = readStacks(numbers);
    const summedUntil = Math.max(0, ...header.summed.map(({ to }) => to));
    this.events = header.events.map((event) => readSamples(event, numbers, summedUntil));
    this.labelLevels = labelLevelsOf(header);
    this.taskNames = this.nameTasks();
    this.modules = this.findModules();
    this.styleLanguages();
  }

  /**
   * A step cannot be split, so this widens a span to whole ones. It also gives the longest.
   * @param {Span} span
   */
  wholeSteps(span) {
    const whole = { ...span, step: 0 };
    for (const { from, to, step, phase } of this.header.summed) {
      if (to <= span.from || from >= span.to) continue;
      const edge = from - phase;
      const first = edge + Math.floor((Math.max(span.from, from) - edge) / step) * step;
      const last = edge + Math.ceil((span.to - edge) / step) * step;
      whole.from = Math.min(whole.from, first);
      whole.to = Math.max(whole.to, Math.min(last, to));
      whole.step = Math.max(whole.step, step);
    }
    return whole;
  }

  /** For each level, every task's name. Groups that are called alike share a name. */
  nameTasks() {
    const { names } = this;
    const known = new Map();
    names.texts.forEach((text, name) => {
      if (name !== names.root && names.kinds[name] === GROUP && !known.has(text))
        known.set(text, name);
    });
    /** @param {string} text */
    const nameOf = (text) => {
      if (!known.has(text)) known.set(text, names.add(text, GROUP));
      return known.get(text);
    };
    const { tasks } = this.header;
    return new Map(
      [...this.labelLevels, ...LEVELS].map((level) => [
        level,
        Int32Array.from(tasks, (task) => nameOf(nameAt(task, level))),
      ]),
    );
  }

  /** By name: the path of the file that holds the function. */
  findModules() {
    const modules = this.names.texts.map(() => "");
    this.siteNames.forEach((name, site) => {
      const path = this.header.strings[this.siteModules[site]];
      modules[name] = !modules[name] || modules[name] === path ? path : "(several)";
    });
    return modules;
  }

  styleLanguages() {
    const { kinds, styles, titles } = this.names;
    for (const [module, title] of this.header.languages) {
      const style = STYLES.indexOf(module.slice(1, -1));
      if (style < 0) continue;
      titles[style] = title;
      this.modules.forEach((own, name) => {
        if (own === module && kinds[name] === JIT) styles[name] = style;
      });
    }
  }

  stylesInUse() {
    const { sites } = this.stacks;
    const used = new Uint8Array(this.siteNames.length);
    for (let i = 0; i < sites.length; i++) used[sites[i]] = 1;
    const names = this.siteNames.filter((_, site) => used[site]);
    return [...new Set(names.map((name) => this.names.styles[name]))].sort((a, b) => a - b);
  }

  /**
   * @param {boolean} inlined whether to leave out inlined frames
   * @param {boolean} recursion whether to keep only the innermost of a function's calls to itself
   * @returns {Stacks}
   */
  stacksWithout(inlined, recursion) {
    const { stacks: all, siteNames, siteInlined } = this;
    if (!inlined && !recursion) return all;
    const starts = new Int32Array(all.starts.length);
    const sites = new Int32Array(all.sites.length);
    for (let stack = 0, at = 0; stack + 1 < starts.length; stack++) {
      for (let i = all.starts[stack]; i < all.starts[stack + 1]; i++) {
        const name = siteNames[all.sites[i]];
        if (inlined && siteInlined[all.sites[i]]) continue;
        if (recursion && at > starts[stack] && siteNames[sites[at - 1]] === name) at--;
        sites[at++] = all.sites[i];
      }
      starts[stack + 1] = at;
    }
    return { starts, sites };
  }

  /**
   * FILE:LINE, or as much of it as is known. For the mark on a cut stack, the cause.
   * @param {number} site
   */
  place(site) {
    const file = this.header.strings[this.siteFiles[site]];
    return file && this.siteLines[site] ? `${file}:${this.siteLines[site]}` : file;
  }
}

/**
 * A weight for a column, whose title names the unit. A time still needs its own.
 * @param {EventInfo} event
 * @param {number} weight
 */
export function formatWeight({ unit }, weight) {
  if (unit.weighsBytes) return formatBytes(weight);
  return unit.weighsTime ? formatTime(weight) : formatCount(weight);
}

/**
 * A weight with its unit, and what it stands for where that is something else.
 * @param {EventInfo} event
 * @param {number} weight
 */
export function describeWeight({ unit }, weight) {
  if (unit.weighsBytes) return formatBytes(weight);
  if (unit.weighsTime) return formatTime(weight);
  const counted = plural(weight, unit.singular, unit.plural);
  if (!weight || unit.scale <= 1) return counted;
  return `${counted} ≈ ${describeAmount(unit.quantity, weight * unit.scale)}`;
}
