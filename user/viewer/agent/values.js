// What a span holds for each filter, as lists to choose from.

import { button, fill, make } from "../dom.js";
import { formatCount, formatShare } from "../format.js";
import { asGlob, labelFilter } from "./on_screen.js";

/**
 * @typedef {object} FilterValues
 * @property {string} filter
 * @property {string} [key] of a label
 * @property {number} count of all values; only the most sampled are listed
 * @property {{value: string, samples: number}[]} values
 *
 * @typedef {{samples: number, filters: FilterValues[]}} ValuesAnswer What /values gives.
 * @typedef {(filter: [string, string]) => void} Select
 */

/** @type {Record<string, string>} In the order in which they are shown. */
const FILTER_TITLES = {
  label: "Label",
  container: "Containers",
  pod: "Pods",
  pid: "Processes",
  comm: "Threads",
  event: "Events",
};

/**
 * @param {FilterValues} list
 * @param {string} value
 * @returns {[string, string]}
 */
function filterFor({ filter, key }, value) {
  if (filter === "pid") return [filter, value.split(" ")[0]];
  if (filter === "label") return labelFilter(`${key}=${value}`);
  return [filter, filter === "comm" ? asGlob(value) : value];
}

/**
 * @param {FilterValues} list
 * @param {number} total
 * @param {Select} select
 */
function valueList(list, total, select) {
  const { filter, key, count, values } = list;
  const rows = values.map(({ value, samples }) => {
    const chosen = filterFor(list, value);
    const row = button("", `Show only ${chosen.join("=")}`, () => select(chosen));
    fill(row, make("span", "name", value), make("span", "muted", formatShare(samples, total)));
    return row;
  });
  const rest = count - values.length;
  return make(
    "section",
    "",
    make("h3", "name", key ? `Label ${key}` : FILTER_TITLES[filter]),
    make("div", "", ...rows, rest > 0 && make("p", "muted", `and ${formatCount(rest)} more`)),
  );
}

/**
 * Leaves out the filters that have nothing to select.
 * @param {ValuesAnswer} answer
 * @param {(list: FilterValues) => boolean} isWanted
 * @param {Select} select
 */
export const valueLists = ({ samples, filters }, isWanted, select) =>
  Object.keys(FILTER_TITLES)
    .flatMap((name) => filters.filter(({ filter }) => filter === name))
    .filter((list) => list.count && isWanted(list))
    .map((list) => valueList(list, samples, select));
