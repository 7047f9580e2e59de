// Where an axis of time has its ticks, and what they say. Times are in microseconds.

import { formatClock, formatDay, formatOffset } from "./format.js";

/** @import { Span } from "./state.js" */

const DAY = 86400e6;
const CLOCK_STEPS = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/**
 * The least of 1, 2, 5, 10, 20... that is at least `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
}

/** @param {number} least */
function clockStep(least) {
  if (least <= 2e6) return roundStep(least);
  const seconds = CLOCK_STEPS.find((step) => step * 1e6 >= least);
  return seconds ? seconds * 1e6 : DAY * roundStep(Math.max(1, least / DAY));
}

/**
 * How far local time is ahead of UTC.
 * @param {number} time since 1970
 */
export const zoneOffset = (time) => -new Date(time / 1000).getTimezoneOffset() * 60e6;

/**
 * @param {Span} span
 * @param {number} least the shortest distance between ticks
 */
export function* offsetTicks({ from, to }, least) {
  const step = roundStep(least);
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    yield { time, caption: formatOffset(time, step) };
  }
}

/**
 * Ticks at round local times. Midnight is captioned with its date.
 * @param {Span} span
 * @param {number} least
 * @param {number} origin from which the span and the ticks count, since 1970
 */
export function* clockTicks({ from, to }, least, origin) {
  const step = clockStep(least);
  const start = origin + from + zoneOffset(origin + from);
  for (let local = Math.ceil(start / step) * step; local < start + to - from; local += step) {
    const near = origin + from + local - start;
    // Long steps stay at round hours after a change to or from summer time.
    const time = step > 3600e6 ? local - zoneOffset(near) : near;
    const clock = formatClock(time, step).slice(0, step < 60e6 ? undefined : 5);
    yield { time: time - origin, caption: /[1-9]/.test(clock) ? clock : formatDay(time) };
  }
}
