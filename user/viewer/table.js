// A sortable table of functions. Rows are made as they scroll into view.

import { byId, fill, make } from "./dom.js";
import { byText } from "./format.js";
import { GROUP, STYLES } from "./names.js";

/** @import { Child } from "./dom.js" */
/** @import { Names } from "./names.js" */
/** @import { Store } from "./state.js" */

const ROWS_AT_ONCE = 60;
/** The parameters or the file that follow a function's name. They are the first to be cut. */
const NAME_ASIDE = /(?<=[\w>\]]) ?\((?!anonymous)[^()]*(?:\([^()]*\)[^()]*)*\)(?: const)?$/;

/**
 * @typedef {object} Column
 * @property {string} id also its class, and its word in the address
 * @property {string} title
 * @property {(a: number, b: number) => number} compare
 * @property {(name: number) => Child} cell
 */

/**
 * Text that loses its start, and not its end, where it does not fit.
 * @param {string} text
 */
export function keepingEnd(text) {
  const inner = make("span", "", text);
  inner.dir = "ltr";
  return make("span", "keep-end", inner);
}

/**
 * @param {Names} names
 * @param {number} name
 */
export function nameWithSwatch(names, name) {
  const swatch = make("i", `swatch ${STYLES[names.styles[name]]}`);
  swatch.title = names.titles[names.styles[name]];
  const text = names.texts[name];
  const aside = names.kinds[name] === GROUP ? "" : (NAME_ASIDE.exec(text)?.[0] ?? "");
  const element = make(
    "span",
    "name",
    swatch,
    keepingEnd(text.slice(0, text.length - aside.length)),
    aside && make("span", "aside", aside),
  );
  element.title = text;
  return element;
}

/**
 * Figures over a bar as long as their share.
 * @param {number} share from 0 to 1
 * @param {string} first
 * @param {string} second
 */
export function meter(share, first, second) {
  const element = make("span", "meter", make("b", "", first), make("span", "", second));
  element.style.setProperty("--share", String(share));
  return element;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string[]} texts by name
 * @param {(name: number) => Child} cell
 * @returns {Column}
 */
export const textColumn = (id, title, texts, cell) => ({
  id,
  title,
  cell,
  compare: (a, b) => byText(texts[a], texts[b]),
});

export class FunctionTable {
  /**
   * @param {Names} names
   * @param {Store} store
   */
  constructor(names, store) {
    this.names = names;
    this.store = store;
    this.scroller = byId("functions");
    this.body = byId("function-rows");
    /** @type {Column[]} */
    this.columns = [];
    /** @type {number[]} */
    this.rows = [];
    this.chosen = -1;

    this.scroller.addEventListener("keydown", (event) => this.onKey(event));
    this.scroller.addEventListener("scroll", () => {
      const { scrollTop, clientHeight, scrollHeight } = this.scroller;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.extend();
    });
  }

  /**
   * @param {Column[]} columns the first is the default order
   * @param {number[]} rows names
   * @param {string} sort a column's id
   */
  show(columns, rows, sort) {
    const sorted = columns.find(({ id }) => id === sort) ?? columns[0];
    this.columns = columns;
    this.rows = rows.sort(sorted.compare);
    const headings = columns.map((column) => {
      const heading = make("th", column.id, make("button", "", column.title));
      if (column === sorted) heading.ariaSort = "other";
      heading.addEventListener("click", () => this.store.set({ sort: column.id }));
      return heading;
    });
    fill(byId("function-headings"), ...headings);
    fill(this.body);
    this.scroller.scrollTop = 0;
    this.extend();
  }

  extend() {
    const made = this.body.childElementCount;
    for (const name of this.rows.slice(made, made + ROWS_AT_ONCE)) {
      const row = make("tr", "", ...this.columns.map(({ id, cell }) => make("td", id, cell(name))));
      row.ariaSelected = String(name === this.chosen);
      row.addEventListener("click", () => this.choose(name === this.chosen ? -1 : name));
      this.body.append(row);
    }
  }

  /**
   * @param {number} name
   * @param {string} [gesture]
   */
  choose(name, gesture) {
    this.store.set({ function: name < 0 ? "" : this.names.key(name) }, gesture);
  }

  /** @param {number} name */
  highlight(name) {
    if (name === this.chosen) return;
    this.chosen = name;
    [...this.body.children].forEach((row, i) => {
      row.ariaSelected = String(this.rows[i] === name);
      if (this.rows[i] === name) row.scrollIntoView({ block: "nearest" });
    });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const at = this.rows.indexOf(this.names.find(this.store.state.function)) + step;
    if (at >= this.body.childElementCount) this.extend();
    if (at >= 0 && at < this.rows.length) this.choose(this.rows[at], "arrows in the table");
  }
}
