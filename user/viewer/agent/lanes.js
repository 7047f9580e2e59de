// The overview's rows: each container's CPU use over time, and drawing it.

/** @import { Palette } from "../palette.js" */
/** @import { Parameters } from "./routes.js" */

/**
 * @typedef {object} Usage
 * @property {string} name
 * @property {string} pod
 * @property {string} namespace
 * @property {number} seconds
 * @property {(number | null)[]} cpus
 * @property {(number | null)[]} peak
 *
 * @typedef {object} OverviewAnswer What /overview gives. Its times are in seconds.
 * @property {number} from
 * @property {number} to
 * @property {number} step
 * @property {{from: number, to: number, step: number}[]} parts
 * @property {Usage[]} containers
 * @property {{time: number, cause: string, file: string}[]} snapshots
 */

export const LANE_PITCH = 24;

export class Lane {
  /**
   * @param {Usage} usage
   * @param {number} recorded seconds
   */
  constructor({ name, pod, namespace, seconds, cpus, peak }, recorded) {
    this.name = name;
    this.pod = [namespace, pod].filter(Boolean).join("/");
    this.cpus = cpus;
    this.peaks = peak;
    this.mean = seconds / (recorded || 1);

    const sorted = peak.filter((value) => value !== null).sort((a, b) => a - b);
    const usual = sorted[sorted.length >> 1] ?? 0;
    this.peak = sorted.at(-1) ?? 0;
    /** Sampling alone makes a load vary by about its square root. */
    this.spike = (this.peak - usual) / Math.sqrt(usual + 0.1);
    /** @type {Parameters | null} What selects its samples; null if nothing does. */
    this.filters = name === "[other]" ? null : [["container", name]];
    if (this.pod) this.filters?.push(["pod", this.pod]);
  }

  /**
   * The point from `first` to `last` with the highest peak, and of equals the most central.
   * @param {number} first
   * @param {number} last
   */
  highestPoint(first, last) {
    let best = Math.round((first + last) / 2);
    for (let point = first; point <= last; point++) {
      if ((this.peaks[point] ?? -1) > (this.peaks[best] ?? -1)) best = point;
    }
    return best;
  }

  /**
   * Its height stands for its own peak, but for no less than one CPU, so that idle looks idle.
   * @param {CanvasRenderingContext2D} context
   * @param {Palette} palette
   * @param {(point: number) => number} xOf
   * @param {number} bottom
   */
  draw(context, palette, xOf, bottom) {
    const scale = (LANE_PITCH - 3) / Math.max(1, this.peak);
    this.cpus.forEach((mean, point) => {
      const left = Math.round(xOf(point));
      const width = Math.max(1, Math.round(xOf(point + 1)) - left);
      /** @type {(height: number, colour: string) => void} */
      const bar = (height, colour) => {
        context.fillStyle = colour;
        if (height) context.fillRect(left, bottom, width, -Math.max(height, 1));
      };
      if (mean === null) return bar(LANE_PITCH, palette.faded);
      bar((this.peaks[point] ?? 0) * scale, palette.loadPeak);
      bar(mean * scale, palette.load);
    });
    context.fillStyle = palette.line;
    context.fillRect(0, bottom, context.canvas.width, 1);
  }
}

/**
 * Containers' peaks need not coincide, so the sum's peak counts only the one that stands out most.
 * @param {Usage[]} containers
 * @returns {Usage}
 */
function sumOfUsage(containers) {
  const cpus = containers[0].cpus.map((first, point) =>
    first === null ? null : containers.reduce((sum, each) => sum + (each.cpus[point] ?? 0), 0),
  );
  const peak = cpus.map((mean, point) => {
    const rises = containers.map((each) => (each.peak[point] ?? 0) - (each.cpus[point] ?? 0));
    return mean === null ? null : mean + Math.max(...rises);
  });
  const seconds = containers.reduce((sum, each) => sum + each.seconds, 0);
  return { name: "All", pod: "", namespace: "", seconds, cpus, peak };
}

/**
 * The sum comes first, unless there is just one container.
 * @param {OverviewAnswer} answer
 * @param {boolean} bySpike and not by CPU time
 */
export function lanesOf({ containers, parts }, bySpike) {
  const recorded = parts.reduce((sum, { from, to }) => sum + to - from, 0);
  const lanes = containers.map((usage) => new Lane(usage, recorded));
  if (bySpike) lanes.sort((a, b) => b.spike - a.spike);
  if (lanes.length < 2) return lanes;
  const all = new Lane(sumOfUsage(containers), recorded);
  all.filters = [];
  return [all, ...lanes];
}

/** @param {number} cpus */
export const formatCpus = (cpus) => cpus.toFixed(Number(cpus < 9.995) + Number(cpus < 99.95));
