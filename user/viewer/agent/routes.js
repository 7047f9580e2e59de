// The agent's routes and their parameters. Spans here are in microseconds since 1970.

import { formatClock, formatDay } from "../format.js";
import { FILTER_KEYS, timestamp } from "../live.js";

/** @import { Span } from "../state.js" */

/** @typedef {[string, string][]} Parameters */

/**
 * The parameters of this page's address that have these names.
 * @param {string[]} names
 * @returns {Parameters}
 */
export const givenParameters = (names) =>
  [...new URLSearchParams(location.search)].filter(([name]) => names.includes(name));

export const givenFilters = () => givenParameters(FILTER_KEYS);

/**
 * @param {Span} span
 * @returns {Parameters}
 */
export const spanParameters = ({ from, to }, prefix = "") => [
  [`${prefix}from`, timestamp(Math.round(from))],
  [`${prefix}to`, timestamp(Math.round(to))],
];

/**
 * The span in this page's address, if it means the same at any time and anywhere.
 * @returns {Span | null}
 */
export function givenSpan(prefix = "") {
  const query = new URLSearchParams(location.search);
  const [from, to] = ["from", "to"].map((name) => {
    const text = query.get(prefix + name) ?? "";
    const [, second, fraction, zone] = /^(.*T[\d:]+)(\.\d+)?(Z|[+-]\d\d:\d\d)$/.exec(text) ?? [];
    return Date.parse(`${second}${zone}`) * 1000 + Math.round(Number(fraction ?? 0) * 1e6);
  });
  return to >= from && !query.has("last") ? { from, to } : null;
}

/**
 * `added` takes the place of the parameters with its names.
 * @param {Parameters} parameters
 * @param {Parameters} added
 * @returns {Parameters}
 */
export function overridden(parameters, added) {
  const names = added.map(([name]) => name);
  return [...parameters.filter(([name]) => !names.includes(name)), ...added];
}

/**
 * Likewise, but a label replaces only the one with its key, and the samples must have the others too.
 * @param {Parameters} filters
 * @param {[string, string]} filter
 */
export function narrowed(filters, [name, value]) {
  const alternatives = name === "label" ? filters.filter(([other]) => other === name) : [];
  const key = value.slice(0, value.indexOf("=") + 1);
  const values = alternatives.map(([, labels]) =>
    [...labels.split(",").filter((label) => !label.startsWith(key)), value].join(),
  );
  return overridden(
    filters,
    [...new Set(values.length ? values : [value])].map((each) => [name, each]),
  );
}

/**
 * It is relative, so it works behind a proxy, and with the credentials in this page's address.
 * @param {string} route without its slash
 * @param {Parameters} parameters
 */
export const routeAddress = (route, parameters) =>
  `./${route}?${String(new URLSearchParams(parameters)).replaceAll("%3A", ":")}`;

/**
 * Throws the agent's own words if it refuses.
 * @param {string} route
 * @param {Parameters} parameters
 */
export async function askAgent(route, parameters) {
  // fetch() refuses an address with credentials. The browser remembers them anyway.
  const base = location.origin + location.pathname;
  const answer = await fetch(new URL(routeAddress(route, parameters), base));
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

/** @param {Span} span */
export function describeDatedSpan({ from, to }) {
  const step = Math.min(1e6, Math.max(1000, (to - from) / 5));
  const [first, last] = [from, to].map((time) => formatClock(Math.round(time), step));
  const lastDay = formatDay(to) === formatDay(from) ? "" : `${formatDay(to)}, `;
  return `${formatDay(from)}, ${first} to ${lastDay}${last}`;
}

/** @param {Parameters} parameters */
export const describeParameters = (parameters) =>
  parameters.map((parameter) => parameter.join("=")).join(", ");
