// The flame graph: scrolling, zooming, the pointer and the keyboard. The canvas is only as large
// as what shows of it, however deep the stacks are.

import { byId, clamp, freshContext, hideTooltip, make, oncePerFrame, showTooltip } from "./dom.js";
import { drawRow, layOut, outline, ROW_HEIGHT, viewOf, viewText } from "./flame_layout.js";
import { plural } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Box, Scene } from "./flame_layout.js" */
/** @import { Store } from "./state.js" */
/** @import { TreeNode } from "./tree.js" */

const ANIMATION_MS = 160;
/** Turns of the wheel with no longer pause than this are one step in the address. */
const WHEEL_PAUSE_MS = 300;

export class FlameGraph {
  /**
   * @param {Store} store
   * @param {object} page
   * @param {(node: TreeNode) => void} page.zoomTo
   * @param {(node: TreeNode) => Child[]} page.describe
   */
  constructor(store, page) {
    this.store = store;
    this.page = page;
    this.scroller = byId("graph");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flames"));
    /** Set by show(), before anything is drawn. */
    this.scene = /** @type {Scene} */ ({});
    this.view = { from: 0, to: 1 };
    /** @type {{from: number, to: number, began: number} | null} */
    this.animation = null;
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {TreeNode | null} The frame that the pointer or the keyboard is on. */
    this.cursor = null;
    /** @type {Map<TreeNode, boolean>} */
    this.matchesHidden = new Map();
    /** How far the root has scrolled out of sight. */
    this.scrolled = 0;
    /** A timer that runs while the wheel turns, or 0. */
    this.wheeling = 0;
    this.redraw = oncePerFrame(() => this.draw());
    this.listen();
  }

  listen() {
    const { canvas, scroller } = this;
    new ResizeObserver(() => this.draw()).observe(scroller);
    scroller.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = scroller;
      if (!clientHeight) return;
      this.scrolled = this.scene.icicle ? scrollTop : scrollHeight - clientHeight - scrollTop;
      this.draw();
    });
    scroller.addEventListener("keydown", (event) => this.onKey(event));
    scroller.addEventListener("blur", () => this.pointAt(null));
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointerleave", () => this.pointAt(null));
    canvas.addEventListener("pointermove", (event) => this.pointAt(this.boxAt(event), event));
    canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      const last = box?.merged?.at(-1);
      if (box && last) {
        const view = { from: box.node.start, to: last.start + last.total };
        this.store.set({ view: viewText(view, this.scene.tree.root.total) });
      } else if (box) {
        this.page.zoomTo(box.node);
      }
      hideTooltip();
    });
  }

  /** @param {Scene} scene */
  show(scene) {
    const old = this.scene;
    this.scene = scene;
    if (scene.tree !== old.tree || scene.marks !== old.marks) this.matchesHidden.clear();
    if (scene.tree !== old.tree) this.pointAt(null);
    // The wheel is ahead of the state.
    if (
      scene.zoomed !== old.zoomed ||
      (scene.free !== old.free && !(this.wheeling && scene.free))
    ) {
      this.moveTo(viewOf(scene), scene.tree === old.tree);
    }
    if (scene.zoomed !== old.zoomed) {
      if (scene.zoomed.depth !== old.zoomed?.depth || scene.tree === old.tree) this.reveal();
    }
    this.draw();
  }

  /**
   * Scrolls to where the zoomed frame's calls branch, if the frames that are wide enough to read
   * would otherwise be out of sight. A few callers stay in view.
   */
  reveal() {
    const { tree, zoomed } = this.scene;
    const room = Math.floor(this.scroller.clientHeight / ROW_HEIGHT);
    const widest = [...layOut(tree, this.view, 100)].map((row) =>
      Math.max(...row.map(({ left, right, merged }) => (merged ? 0 : right - left))),
    );
    const trunk = Math.max(zoomed.depth + 1, widest.filter((percent) => percent > 90).length);
    const readable = widest.filter((percent) => percent > 4).length;
    this.scrolled = Math.max(0, Math.min(trunk - 4, readable + 1 - room)) * ROW_HEIGHT;
  }

  /**
   * @param {{from: number, to: number}} view
   * @param {boolean} smoothly
   */
  moveTo(view, smoothly) {
    smoothly &&= !matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.animation = smoothly ? { ...this.view, began: performance.now() } : null;
    this.view = view;
    this.redraw();
  }

  viewNow() {
    const { animation, view } = this;
    const left = animation ? 1 - (performance.now() - animation.began) / ANIMATION_MS : 0;
    if (!animation || left <= 0) {
      this.animation = null;
      return view;
    }
    this.redraw();
    const eased = left ** 3;
    return {
      from: view.from + (animation.from - view.from) * eased,
      to: view.to + (animation.to - view.to) * eased,
    };
  }

  /** @param {number} depth */
  topOf(depth) {
    const offset = depth * ROW_HEIGHT - Math.round(this.scrolled);
    return this.scene.icicle ? offset : this.scroller.clientHeight - offset - ROW_HEIGHT;
  }

  /** Makes the scroll bar match the rows, keeping the root's end of the graph in place. */
  fitScrollBar() {
    const { scroller } = this;
    const spare = Math.max(0, this.rows.length * ROW_HEIGHT - scroller.clientHeight);
    byId("graph-overflow").style.height = `${spare}px`;
    if (!this.animation) this.scrolled = clamp(this.scrolled, 0, spare);
    const top = this.scene.icicle ? this.scrolled : spare - this.scrolled;
    if (!this.animation && Math.abs(scroller.scrollTop - top) >= 1) scroller.scrollTop = top;
  }

  draw() {
    const { scene, scroller } = this;
    const { clientWidth: width, clientHeight: height } = scroller;
    if (!scene.tree || !width) return;
    this.rows = [...layOut(scene.tree, this.viewNow(), width)];
    const context = freshContext(this.canvas, width, height);
    if (!this.animation) this.fitScrollBar();

    context.font = `12px ${scene.palette.font}`;
    const hidesMatch = this.hidesMatch.bind(this);
    this.rows.forEach((row, depth) => {
      const top = this.topOf(depth);
      if (top > -ROW_HEIGHT && top < height) drawRow(context, scene, hidesMatch, row, top);
    });
    const box = this.boxOf(this.cursor);
    if (box) outline(context, box, this.topOf(box.node.depth), scene.palette.text, 2);
    scroller.ariaBusy = String(Boolean(this.animation || this.wheeling));
  }

  /**
   * Whether a frame too narrow to open holds a match.
   * @param {TreeNode} node
   */
  hidesMatch(node) {
    const { tree, marks } = this.scene;
    let hides = this.matchesHidden.get(node);
    if (hides === undefined) {
      this.matchesHidden.set(node, (hides = Boolean(marks && tree.matchedIn(node, marks))));
    }
    return hides;
  }

  /** @param {TreeNode | null} node */
  boxOf(node) {
    return (node && this.rows[node.depth]?.find((box) => box.node === node)) ?? null;
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const offset = this.scene.icicle ? offsetY : this.scroller.clientHeight - offsetY;
    const row = this.rows[Math.floor((offset + this.scrolled) / ROW_HEIGHT)];
    return row?.find(({ left, right }) => offsetX >= left && offsetX < right) ?? null;
  }

  /**
   * @param {Box | null} box
   * @param {{clientX: number, clientY: number}} [point] where the tooltip goes
   */
  pointAt(box, point) {
    const node = box?.node ?? null;
    if (node !== this.cursor) {
      this.cursor = node;
      this.description = box?.merged
        ? [make("p", "", `${plural(box.merged.length, "narrow frame")}. Click to magnify.`)]
        : node && this.page.describe(node);
      this.canvas.classList.toggle("pointing", Boolean(node));
      this.redraw();
    }
    if (this.description && point) showTooltip(point.clientX, point.clientY, this.description);
    else hideTooltip();
  }

  /**
   * Ctrl and the wheel, or a pinch, zoom around the pointer. A sideways wheel pans.
   * @param {WheelEvent} event
   */
  onWheel(event) {
    const zooming = event.ctrlKey || event.metaKey;
    if (!zooming && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const { total } = this.scene.tree.root;
    if (!total) return;
    const { clientWidth: width } = this.scroller;
    const old = this.view.to - this.view.from;
    const factor = zooming ? 2 ** (clamp(event.deltaY, -40, 40) / 80) : 1;
    const span = clamp(old * factor, Math.min(1, total), total);
    const shift = zooming ? event.offsetX * (old - span) : event.deltaX * span;
    const from = clamp(this.view.from + shift / width, 0, total - span);
    this.view = { from, to: from + span };
    this.pointAt(null);
    this.store.preview(span < total ? { view: viewText(this.view, total) } : { zoom: "" });
    clearTimeout(this.wheeling);
    this.wheeling = setTimeout(() => {
      this.wheeling = 0;
      this.store.set({});
    }, WHEEL_PAUSE_MS);
  }

  /**
   * @param {Box} box
   * @param {string} key
   */
  neighbour(box, key) {
    const { depth, parent } = box.node;
    if (key === "ArrowLeft" || key === "ArrowRight") {
      const row = this.rows[depth].filter((other) => other === box || !other.merged);
      return row[row.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
    }
    if ((key === "ArrowUp") === this.scene.icicle) return this.boxOf(parent);
    return (this.rows[depth + 1] ?? [])
      .filter(({ node, merged }) => !merged && node.parent === box.node)
      .sort((a, b) => b.node.total - a.node.total)[0];
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const box = this.boxOf(this.cursor) ?? this.boxOf(this.scene.zoomed);
    if (!box || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") {
      this.page.zoomTo(box.node);
      hideTooltip();
    } else if (event.key.startsWith("Arrow")) {
      this.stepTo(this.neighbour(box, event.key) ?? box);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {Box} box */
  stepTo(box) {
    const offset = box.node.depth * ROW_HEIGHT;
    this.scrolled = clamp(this.scrolled, offset + ROW_HEIGHT - this.scroller.clientHeight, offset);
    const { left, top } = this.canvas.getBoundingClientRect();
    const clientY = top + this.topOf(box.node.depth) + ROW_HEIGHT / 2;
    this.pointAt(box, { clientX: left + box.left, clientY });
    byId("spoken").textContent = byId("tooltip").innerText;
  }
}
