// What a profile's page and a comparison's page share: the graph, the table, searching, the
// keyboard, the theme and the panes.

import { button, byId, clamp, fill, hideTooltip, make } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { layOut, ROW_HEIGHT, viewOf } from "./flame_layout.js";
import { formatShare } from "./format.js";
import { GROUP } from "./names.js";
import { Palette } from "./palette.js";
import { Searcher } from "./search.js";
import { Stages, Store } from "./state.js";
import { finish, overFrames } from "./steps.js";
import { FunctionTable } from "./table.js";
import { nodeAt, pathTo, widestMatches } from "./tree.js";

/** @import { Child } from "./dom.js" */
/** @import { Scene } from "./flame_layout.js" */
/** @import { Names } from "./names.js" */
/** @import { StateKey } from "./state.js" */
/** @import { Steps } from "./steps.js" */
/** @import { Tree, TreeNode } from "./tree.js" */

const MATCHES_VISITED = 50;
const DARK = matchMedia("(prefers-color-scheme: dark)");

/**
 * @typedef {object} Page
 * @property {() => Steps} render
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
    this.flame = new FlameGraph(this.store, {
      zoomTo: (node) => this.zoomTo(node),
      describe: (node) => page.describe(node),
    });
    this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
    this.stages = new Stages();
    this.redraw = overFrames(() => this.render());
    this.searcher = new Searcher(names, this.redraw);
    /** How many matches to move on by, as soon as they are known. */
    this.visits = 0;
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
    store.listeners.push(this.redraw);
    DARK.addEventListener("change", this.redraw);
    addEventListener("keydown", (event) => this.onKey(event));
    searchBox.addEventListener("input", () => store.set({ search: searchBox.value }, "typing"));
    searchBox.addEventListener("blur", () => (store.gesture = ""));

    this.control("show-help", "?", this.keys["?"]);
    this.control("theme", "d", () => store.set({ theme: this.isDark() ? "light" : "dark" }));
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
    finish(this.render());
    const room = byId("graph").clientHeight + byId("lower").clientHeight;
    this.sizeGraph(clamp((this.flame.rows.length + 1) * ROW_HEIGHT, room * 0.4, room * 0.64));
    this.flame.reveal();
    this.flame.draw();
    byId("graph").focus({ preventScroll: true });
    document.body.ariaBusy = "false";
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

  /** @returns {Steps} */
  *render() {
    const { state } = this.store;
    const focused = document.activeElement;
    this.searcher.ask(state.search);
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
    yield* this.page.render();
    this.onRender();
    // What had the focus may now be hidden.
    const isFocusLost = [focused, document.body].includes(document.activeElement);
    if (isFocusLost && !focused?.checkVisibility()) {
      byId("graph").focus({ preventScroll: true });
    }
  }

  /** By name: whether the search found it. Null without a search. */
  marks() {
    return this.searcher.result?.marks ?? null;
  }

  /** The chosen function, or -1. A later search that does not find it sets it aside. */
  chosen() {
    const name = this.names.find(this.store.state.function);
    const settings = this.store.settings();
    const isSearchLater = settings.indexOf("search") > settings.indexOf("function");
    return isSearchLater && !this.marks()?.[name] ? -1 : name;
  }

  /**
   * @param {Tree} tree
   * @param {Pick<Scene, "colourOf" | "noteOf" | "keepColours">} look
   * @param {Child[]} chips the page's own filters
   * @param {string} whenEmpty
   * @returns {Steps}
   */
  *showTree(tree, look, chips, whenEmpty) {
    const { state } = this.store;
    const marks = this.marks();
    const zoomed = yield* nodeAt(tree, state.zoom);
    const place = { tree, zoomed, free: state.view };
    const view = viewOf(place);
    // The rows are opened here, one at a time, so that drawing finds them ready.
    yield* this.stages.runInSteps("rows", [tree, view.from, view.to], () =>
      layOut(tree, view, byId("graph").clientWidth),
    );
    const matched = marks ? tree.matchedIn(tree.root, marks) : 0;
    yield;

    const zoomChip = state.view
      ? `Zoomed to ${formatShare(view.to - view.from, tree.root.total)} of the graph`
      : zoomed.parent && `Zoomed to ${this.names.texts[zoomed.name]}`;
    fill(byId("chips"), ...chips, zoomChip && chip(zoomChip, () => this.zoomTo(tree.root)));
    byId("empty").textContent = tree.root.total ? "" : whenEmpty;
    const chosen = this.chosen();
    this.table.highlight(chosen);
    const icicle = Boolean(state.icicle);
    this.flame.show({ ...place, chosen, marks, icicle, palette: this.palette, ...look });
    yield* this.showMatches(tree, zoomed, matched);
  }

  /**
   * Says how much matches, and which match the graph is zoomed to. Moves on if that was asked for.
   * @param {Tree} tree
   * @param {TreeNode} zoomed
   * @param {number} weight
   * @returns {Steps}
   */
  *showMatches(tree, zoomed, weight) {
    const { result, busy, query } = this.searcher;
    const badge = byId("matched");
    badge.ariaBusy = String(busy);
    if (busy || query !== this.store.state.search) {
      badge.textContent ||= "searching…";
      return;
    }
    const step = this.visits;
    this.visits = 0;
    if (!result) return fill(badge);

    const { marks, caveat } = result;
    const widest = () => widestMatches(tree, marks, MATCHES_VISITED + 1);
    const found =
      step || marks[zoomed.name]
        ? yield* this.stages.runInSteps("matches", [tree, marks], widest)
        : [];
    const matches = found.slice(0, MATCHES_VISITED);
    const at = matches.indexOf(zoomed);
    const next = matches.at((at < 0 ? step - Number(step > 0) : at + step) % matches.length);
    if (step && next) this.zoomTo(next);

    const place =
      at < 0 ? "" : `${at + 1} of ${matches.length}${found[matches.length] ? "+" : ""} · `;
    const share = weight ? `${formatShare(weight, tree.root.total)} matched` : "no match";
    badge.textContent = badge.title = place + share + (caveat && `, ${caveat}`);
  }

  /** @param {TreeNode} node */
  zoomTo(node) {
    const isFunction = this.names.kinds[node.name] !== GROUP;
    this.store.set({
      function: isFunction ? this.names.key(node.name) : "",
      zoom: pathTo(this.flame.scene.tree, node),
    });
  }

  /** @param {number} step */
  visitMatch(step) {
    this.visits += step;
    this.redraw();
  }

  /** The name under the pointer or the keyboard's cursor, or else the table's; -1 if none. */
  currentName() {
    const chosen = this.chosen();
    const first = this.store.state.table ? -1 : (this.table.rows[0] ?? -1);
    return this.flame.cursor?.name ?? (chosen < 0 ? first : chosen);
  }

  copyName() {
    const text = this.names.texts[this.currentName()];
    if (text) navigator.clipboard?.writeText(text).catch(() => {});
  }

  /** Takes back the latest setting. */
  undo() {
    const key = this.store.settings().at(-1);
    if (key === "zoom") this.zoomTo(this.flame.scene.tree.root);
    else if (key) this.store.set({ [key]: "" });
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
      this.store.set({ search: "" });
      byId("graph").focus();
    } else if (modified || target === this.searchBox) {
      return;
    } else if (target instanceof HTMLSelectElement && key !== "Escape") {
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
