// Samples over time, in bins.

import { formatBytes } from "./format.js";
import { addChanges, sumChanges } from "./heap.js";
import { JIT, KERNEL, KINDS, STYLES, USER } from "./names.js";

/** @import { Profile, ProfileEvent } from "./profile.js" */
/** @import { Filter } from "./selection.js" */
/** @import { Span } from "./state.js" */

/**
 * @typedef {object} Series What the timeline counts.
 * @property {ProfileEvent} event
 * @property {Filter} filter
 * @property {((sample: number) => boolean) | null} isMarked
 */

/** The styles that are layers of a bar, from the bottom. */
export const LAYERS = [USER, JIT, ...[...STYLES.keys()].slice(KINDS.length), KERNEL];

/**
 * By stack: the layer of its innermost frame.
 * @param {Profile} profile
 */
export function layersOfStacks({ names, siteNames, stacks }) {
  return stacks.cuts.map((_, stack) => {
    const end = stacks.starts[stack + 1];
    if (end === stacks.starts[stack]) return 0;
    return Math.max(0, LAYERS.indexOf(names.styles[siteNames[stacks.sites[end - 1]]]));
  });
}

/**
 * A whole number of steps, or of sampling periods. Otherwise a steady load would give uneven bars.
 * @param {ProfileEvent} event
 * @param {Span & {step: number}} span
 * @param {number} mostBins
 */
export function binWidth(event, span, mostBins) {
  const width = (span.to - span.from) / mostBins;
  const period = span.step || (event.unit.isTimer ? event.unit.scale / 1000 : 0);
  return period ? Math.ceil(width / period) * period : width;
}

/**
 * Adds a stretch of time to the `count` bins that begin at `first`. `start` and `end` are in bins.
 * @param {Float64Array} bins
 * @param {number} first
 * @param {number} count
 * @param {number} start
 * @param {number} end
 * @param {number} width
 */
export function spread(bins, first, count, start, end, width) {
  for (let bin = Math.max(0, Math.floor(start)); bin < Math.min(end, count); bin++) {
    bins[first + bin] += (Math.min(end, bin + 1) - Math.max(start, bin)) * width;
  }
}

export class Histogram {
  /**
   * @param {Series} series
   * @param {Uint8Array} stackLayers
   * @param {Uint8Array} cuts by stack
   * @param {Span & {step: number}} span
   * @param {number} mostBins
   */
  constructor({ event, filter, isMarked }, stackLayers, cuts, span, mostBins) {
    this.event = event;
    this.from = span.from;
    this.width = binWidth(event, span, mostBins);
    this.count = Math.ceil((span.to - span.from) / this.width);
    this.layers = LAYERS.map(() => new Float64Array(this.count));
    this.marked = new Float64Array(this.count);
    this.cut = new Float64Array(this.count);

    for (let i = 0; i < event.samples; i++) {
      const stack = event.stacks[i];
      if (!filter.passing[event.tasks[i]] || filter.hidden?.[stack]) continue;
      this.add(this.layers[stackLayers[stack]], i);
      if (cuts[stack]) this.add(this.cut, i);
      if (isMarked?.(i)) this.add(this.marked, i);
    }
    if (event.frees) [...this.layers, this.marked, this.cut].forEach(sumChanges);
    this.totals = this.cut.map((_, bin) => this.layers.reduce((sum, bins) => sum + bins[bin], 0));
    this.peak = Math.max(0, ...this.totals);
  }

  /**
   * A sample that weighs time is spread over the bins that it lasted through.
   * @param {Float64Array} bins
   * @param {number} sample
   */
  add(bins, sample) {
    const weight = this.event.weights[sample];
    const end = (this.event.times[sample] - this.from) / this.width;
    if (this.event.frees) {
      addChanges(bins, weight, end, (this.event.frees[sample] - this.from) / this.width);
      return;
    }
    if (!this.event.unit.weighsTime || this.event.times[sample] < this.event.summedUntil) {
      if (end >= 0 && end < this.count) bins[Math.floor(end)] += weight;
      return;
    }
    spread(bins, 0, this.count, end - weight / this.width, end, this.width);
  }

  /**
   * A bin's weight as a rate: busy CPUs, threads, or weight a second. A heap has a level instead.
   * @param {number} weight
   */
  rate(weight) {
    const { weighsTime, isTimer, scale, singular, plural } = this.event.unit;
    const perMicrosecond = weight / this.width;
    /** @type {(value: number, one: string, many: string) => string} */
    const say = (value, one, many) => {
      const rounded = value.toLocaleString("en-US", { maximumSignificantDigits: 2 });
      return `${rounded} ${rounded === "1" ? one : many}`;
    };
    if (this.event.frees) return `${formatBytes(weight)} held`;
    if (this.event.unit.weighsBytes) return `${formatBytes(perMicrosecond * 1e6)}/s`;
    if (weighsTime) return say(perMicrosecond, "thread", "threads");
    if (isTimer) return say((perMicrosecond * scale) / 1000, "CPU", "CPUs");
    return say(perMicrosecond * 1e6, `${singular}/s`, `${plural}/s`);
  }
}
