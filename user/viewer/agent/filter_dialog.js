// Choosing the filters that the agent applies, and what to show if they match nothing.

import { byId, fill, make } from "../dom.js";
import { FILTER_KEYS } from "../live.js";
import { chip, openDialog } from "../shell.js";
import { askAgent, describeParameters, givenFilters, narrowed } from "./routes.js";
import { valueLists } from "./values.js";

/** @import { Controls } from "./controls.js" */
/** @import { FilterValues, ValuesAnswer } from "./values.js" */

export class FilterDialog {
  /** @param {Controls} controls */
  constructor(controls) {
    this.controls = controls;
    /** @type {ValuesAnswer | null} */
    this.answer = null;

    const filters = givenFilters();
    const input = /** @type {HTMLInputElement} */ (byId("filter-text"));
    controls.shell.control("show-filters", "F", () => this.open());
    byId("show-filters").ariaPressed = String(filters.length > 0);
    input.addEventListener("input", () => input.setCustomValidity(""));
    byId("filter-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.addTyped(input);
    });
    const chips = filters.map((filter) =>
      chip(filter.join("="), () => controls.refilter(filters.filter((other) => other !== filter))),
    );
    fill(byId("filter-chips"), ...chips);
  }

  /**
   * A name that is no filter's is a label's. A filter that is repeated means any of its values.
   * @param {HTMLInputElement} input
   */
  addTyped(input) {
    const [, name, value] = /^\s*([^=\s]+)\s*=\s*(.*\S)\s*$/.exec(input.value) ?? [];
    if (!name || (name === "pid" && !/^[1-9]\d*(,[1-9]\d*)*$/.test(value))) {
      input.setCustomValidity(name ? "A pid is a number." : "Write NAME=VALUE.");
      input.reportValidity();
      return;
    }
    const isFilter = FILTER_KEYS.includes(name) && (name !== "label" || value.includes("="));
    const given = givenFilters();
    this.controls.refilter(
      isFilter ? [...given, [name, value]] : narrowed(given, ["label", `${name}=${value}`]),
    );
  }

  /**
   * @param {HTMLElement} holder
   * @param {(answer: ValuesAnswer) => (list: FilterValues) => boolean} wanted
   */
  async list(holder, wanted) {
    const { controls } = this;
    /** @param {[string, string]} filter */
    const select = (filter) => controls.refilter(narrowed(givenFilters(), filter));
    holder.ariaBusy = "true";
    fill(holder, make("p", "muted", "Reading the span…"));
    try {
      const answer = (this.answer ??= await askAgent("values", controls.loadedSpan()));
      const lists = valueLists(answer, wanted(answer), select);
      fill(holder, ...lists, !lists.length && make("p", "muted", "This span has no samples."));
    } catch (error) {
      fill(holder, make("p", "bad", /** @type {Error} */ (error).message));
    }
    holder.ariaBusy = "false";
  }

  open() {
    openDialog("filter-dialog");
    this.list(byId("filter-values"), () => (list) => list.filter !== "event" || list.count > 1);
  }

  /** Lists the values of the filters that were given, or all if those have none. */
  explainEmptiness() {
    const filters = givenFilters();
    /** @param {FilterValues} list */
    const isGiven = ({ filter }) => filters.some(([name]) => name === filter);
    const lists = make("div", "values");
    const heading = `No sample in this span matches ${describeParameters(filters)}. It holds:`;
    const panel = make("div", "", make("p", "", heading), lists);
    panel.id = "no-match";
    byId("upper").append(panel);
    this.list(lists, (answer) =>
      answer.filters.some((list) => list.count && isGiven(list)) ? isGiven : () => true,
    );
  }
}
