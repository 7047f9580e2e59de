// What a profile's page and a comparison's page share: the graph, the table, searching, the
// keyboard, the theme and the panes.

import { button, byId, clamp, fill, hideTooltip, make, oncePerFrame } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { ROW_HEIGHT } from "./flame_layout.js";
import { formatShare } from "./format.js";
import { GROUP } from "./names.js";
import { Palette } from "./palette.js";
import { Stages, Store } from "./state.js";
import { FunctionTable } from "./table.js";
import { nodeAt, pathTo, widestMatches } from "./tree.js";

/** @import { Child } from "./dom.js" */
/** @import { Scene } from "./flame_layout.js" */
/** @import { Names, Search } from "./names.js" */
/** @import { StateKey } from "./state.js" */
/** @import { Tree, TreeNode } from "./tree.js" */

const MATCHES_VISITED = 50;
const DARK = matchMedia("(prefers-color-scheme: dark)");

/**
 * @typedef {object} Page
 * @property {() => void} render
 * @property {(node: TreeNode) => Child[]} describe
 */

/**
 * An active filter, with a cross that removes it.
 * @param {string} caption
 * @param {() => void} remove
 */
export function chip(caption, remove) {
  const cross = button("×", `Undo: ${caption}`, remove);
  cross.ariaLabel = cross.title;
  return make("span", "chip", make("span", "", caption), cross);
}

/** @param {[string, string][]} entries the class of a swatch, and what it means */
export function showLegend(entries) {
  const items = entries.map(([style, text]) =>
    make("span", "", make("i", `swatch ${style}`), text),
  );
  fill(byId("legend"), ...items);
}

/**
 * @param {string} title
 * @param {(string | false)[]} facts
 */
export function showHeading(title, facts) {
  document.title = title;
  byId("title").textContent = byId("title").title = title;
  byId("facts").textContent = byId("facts").title = facts.filter(Boolean).join(" · ");
}

/** @param {(string | false)[]} warnings */
export function showWarnings(warnings) {
  byId("incomplete").textContent = warnings.filter(Boolean).join(" ");
  byId("incomplete").hidden = !warnings.some(Boolean);
}

/** @param {string} id */
export const openDialog = (id) => /** @type {HTMLDialogElement} */ (byId(id)).showModal();

export class Shell {
  /**
   * @param {Names} names
   * @param {Page} page
   */
  constructor(names, page) {
    this.names = names;
    this.page = page;
    this.store = new Store();
    this.palette = new Palette();
    this.table = new FunctionTable(names, this.store);
    this.flame = new FlameGraph({
      zoomTo: (node) => this.zoomTo(node),
      describe: (node) => page.describe(node),
    });
    this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
    this.stages = new Stages();
    /** For what is added around the page. */
    this.onRender = () => {};
    /** @type {Record<string, () => void>} */
    this.keys = {
      "/": () => this.searchBox.select(),
      "?": () => openDialog("help"),
      Escape: () => this.undo(),
      Backspace: () => this.zoomTo(this.flame.scene.zoomed.parent ?? this.flame.scene.zoomed),
      n: () => this.visitMatch(1),
      N: () => this.visitMatch(-1),
      c: () => this.copyName(),
    };
    this.listen();
  }

  listen() {
    const { store, searchBox } = this;
    const render = oncePerFrame(() => this.render());
    store.listeners.push(render, () => (document.body.ariaBusy = "true"));
    DARK.addEventListener("change", render);
    addEventListener("keydown", (event) => this.onKey(event));
    searchBox.addEventListener("input", () => store.set({ search: searchBox.value }, false));

    this.control("show-help", "?", this.keys["?"]);
    this.control("theme", "d", () => store.set({ theme: this.isDark() ? "light" : "dark" }, false));
    this.control("icicle", "f", () => store.toggle("icicle"));
    this.control("order", "a", () => store.toggle("order", "name"));
    this.control("table", "t", () => store.toggle("table", "hidden"));
    for (const dialog of document.querySelectorAll("dialog")) {
      dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
    }

    const splitter = byId("splitter");
    splitter.addEventListener("pointerdown", (event) =>
      splitter.setPointerCapture(event.pointerId),
    );
    splitter.addEventListener("pointermove", ({ pointerId, clientY }) => {
      if (!splitter.hasPointerCapture(pointerId)) return;
      this.sizeGraph(clientY - byId("graph").getBoundingClientRect().top);
    });
  }

  /**
   * Gives a button and a key the same effect.
   * @param {string} id
   * @param {string} key
   * @param {() => void} action
   */
  control(id, key, action) {
    byId(id).addEventListener("click", action);
    this.keys[key] = action;
  }

  /**
   * Ties a menu to a part of the state. It is hidden while there is nothing to choose.
   * @param {StateKey} key also the menu's id
   * @param {[string, string][]} options each a value and its text
   * @param {string} current
   */
  showMenu(key, options, current) {
    const menu = /** @type {HTMLSelectElement} */ (byId(key));
    menu.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
    menu.value = current;
    menu.onchange = () => this.store.set({ [key]: menu.value });
    /** @type {HTMLElement} */ (menu.closest("label")).hidden = options.length < 2;
  }

  /** Draws the page for the first time, and gives the graph about the room that it needs. */
  start() {
    document.body.classList.remove("loading");
    this.render();
    const room = byId("graph").clientHeight + byId("lower").clientHeight;
    this.sizeGraph(clamp((this.flame.rows.length + 1) * ROW_HEIGHT, room * 0.4, room * 0.7));
    this.flame.reveal();
    this.flame.draw();
    byId("graph").focus({ preventScroll: true });
  }

  /** @param {number} height */
  sizeGraph(height) {
    const room = byId("graph").clientHeight + byId("lower").clientHeight;
    const share = clamp(height / (room || 1), 0.1, 0.9);
    document.body.style.setProperty("--graph-share", String(share));
  }

  isDark() {
    const { theme } = this.store.state;
    return theme ? theme === "dark" : DARK.matches;
  }

  render() {
    const { state } = this.store;
    const theme = this.isDark() ? "dark" : "light";
    this.palette = this.stages.run("palette", [theme], () => {
      document.documentElement.dataset.theme = theme;
      return new Palette();
    });
    if (this.searchBox.value !== state.search) this.searchBox.value = state.search;
    byId("icicle").ariaPressed = String(Boolean(state.icicle));
    byId("order").ariaPressed = String(state.order === "name");
    byId("table").ariaPressed = String(!state.table);
    document.body.classList.toggle("no-table", Boolean(state.table));
    this.page.render();
    this.onRender();
    document.body.ariaBusy = "false";
  }

  /** @returns {Search | null} */
  search() {
    const query = this.store.state.search;
    return this.stages.run("search", [query], () => this.names.search(query));
  }

  /**
   * @param {Tree} tree
   * @param {Pick<Scene, "colourOf" | "noteOf" | "keepColours">} look
   * @param {Child[]} chips the page's own filters
   * @param {string} whenEmpty
   */
  showTree(tree, look, chips, whenEmpty) {
    const { state } = this.store;
    const search = this.search();
    const zoomed = nodeAt(tree, state.zoom);
    const chosen = this.names.find(state.function);
    const marks = search?.marks ?? null;
    const zoomChip = `Zoomed to ${this.names.texts[zoomed.name]}`;

    fill(byId("chips"), ...chips, zoomed.parent && chip(zoomChip, () => this.zoomTo(tree.root)));
    byId("empty").textContent = tree.root.total ? "" : whenEmpty;
    byId("matched").textContent = search ? this.describeMatches(tree, search) : "";
    this.table.highlight(chosen);
    const icicle = Boolean(state.icicle);
    this.flame.show({ tree, zoomed, chosen, marks, icicle, palette: this.palette, ...look });
  }

  /**
   * @param {Tree} tree
   * @param {Search} search
   */
  describeMatches(tree, { marks, literal }) {
    const weight = this.stages.run("matched", [tree, marks], () =>
      tree.matchedIn(tree.root, marks),
    );
    const share = weight ? `${formatShare(weight, tree.root.total)} matched` : "no match";
    return literal ? `${share}, as plain text` : share;
  }

  /** @param {TreeNode} node */
  zoomTo(node) {
    const { tree, zoomed } = this.flame.scene;
    // The wheel may have moved the view since this frame was last zoomed to.
    if (node === zoomed) this.flame.magnify(node.start, node);
    const isFunction = this.names.kinds[node.name] !== GROUP;
    this.store.set({
      zoom: pathTo(tree, node),
      function: isFunction ? this.names.key(node.name) : "",
    });
  }

  /** @param {number} step */
  visitMatch(step) {
    const marks = this.search()?.marks;
    const { tree } = this.flame.scene;
    const matches = this.stages.run("matches", [tree, marks], () =>
      marks ? widestMatches(tree, marks, MATCHES_VISITED) : [],
    );
    const at = matches.indexOf(nodeAt(tree, this.store.state.zoom));
    const next = matches.at(at < 0 ? Math.min(step, 0) : (at + step) % matches.length);
    if (next) this.zoomTo(next);
  }

  /** The name under the pointer or the keyboard's cursor, or else the table's; -1 if none. */
  currentName() {
    return this.flame.cursor?.name ?? this.names.find(this.store.state.function);
  }

  copyName() {
    const text = this.names.texts[this.currentName()];
    if (text) navigator.clipboard?.writeText(text).catch(() => {});
  }

  /** Undoes the zoom, or else the first of the other settings that is active. */
  undo() {
    const { tree, zoomed } = this.flame.scene;
    const { from, to } = this.flame.view;
    if (zoomed.parent || to - from < tree.root.total) return this.zoomTo(tree.root);
    /** @type {StateKey[]} */
    const keys = ["search", "function", "focus", "range", "magnify", "hide"];
    const key = keys.find((candidate) => this.store.state[candidate]);
    if (key) this.store.set({ [key]: "" });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { key, target } = event;
    const modified = event.ctrlKey || event.metaKey;
    if (document.querySelector("dialog[open]") || event.altKey) return;
    if (modified && key === "f") {
      this.searchBox.select();
    } else if (target === this.searchBox && key === "Enter") {
      this.visitMatch(event.shiftKey ? -1 : 1);
    } else if (target === this.searchBox && key === "Escape") {
      this.store.set({ search: "" }, false);
      byId("graph").focus();
    } else if (modified || target === this.searchBox || target instanceof HTMLSelectElement) {
      return;
    } else if (Object.hasOwn(this.keys, key)) {
      hideTooltip();
      this.keys[key]();
    } else {
      return;
    }
    event.preventDefault();
  }
}
