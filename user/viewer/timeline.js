// The timeline: load over time, with loss and cut stacks beneath it, and dragging out a span.

import { byId, clamp, figures, freshContext, hideTooltip, make, showTooltip } from "./dom.js";
import { formatOffset, formatShare } from "./format.js";
import { Histogram, LAYERS, layersOfStacks } from "./histogram.js";
import { describeLoss, lossesOf } from "./ledger.js";
import { CUT } from "./names.js";
import { spanText, Stages } from "./state.js";
import { clockTicks, offsetTicks } from "./ticks.js";

/** @import { Child } from "./dom.js" */
/** @import { Series } from "./histogram.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Span, State, Store } from "./state.js" */

/**
 * @typedef {object} Drag
 * @property {number} x where it began
 * @property {boolean} moved
 * @property {(x: number) => Partial<State>} changesAt
 * @property {Partial<State>} onClick the changes if it ends where it began
 */

const BARS_TOP = 14;
const BARS_BOTTOM = 58;
const LANE_HEIGHT = 4;
const AXIS_MIDDLE = 73;
const TIMELINE_HEIGHT = 80;
const BAR_PITCH = 4;
/** How near the pointer must be to grab an edge, and how far it must move to be dragging. */
const GRIP = 5;

export class Timeline {
  /**
   * @param {Profile} profile
   * @param {Store} store
   */
  constructor(profile, store) {
    this.profile = profile;
    this.store = store;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("bars"));
    this.width = 0;
    /** Set by show(), before anything is drawn. */
    this.scene =
      /** @type {{series: Series, shown: Span, range: Span | null, palette: Palette}} */ ({});
    /** @type {Drag | null} */
    this.drag = null;
    this.layers = layersOfStacks(profile);
    this.stages = new Stages();

    const { canvas } = this;
    new ResizeObserver(() => this.draw()).observe(byId("load"));
    this.followPointer(canvas, (event) => this.describe(event.offsetX));
    canvas.addEventListener("pointerdown", (event) => this.onPress(event));
    canvas.addEventListener("keydown", (event) => this.onKey(event));
  }

  /**
   * Lets a canvas that is aligned with the timeline carry a drag, and have a tooltip.
   * @param {HTMLCanvasElement} canvas
   * @param {(event: PointerEvent) => Child[]} describe
   */
  followPointer(canvas, describe) {
    canvas.addEventListener("pointermove", (event) => {
      const { drag } = this;
      if (!drag) {
        canvas.style.cursor = this.gripAt(event.offsetX).cursor;
        showTooltip(event.clientX, event.clientY, describe(event));
      } else if ((drag.moved ||= Math.abs(event.offsetX - drag.x) >= GRIP)) {
        this.store.preview(drag.changesAt(event.offsetX));
      }
    });
    canvas.addEventListener("pointerup", ({ offsetX }) => {
      const { drag } = this;
      this.drag = null;
      if (drag) this.store.set(drag.moved ? drag.changesAt(offsetX) : drag.onClick);
    });
    canvas.addEventListener("pointercancel", () => {
      this.drag = null;
      this.store.set({});
    });
    canvas.addEventListener("pointerleave", hideTooltip);
  }

  /** @param {Timeline["scene"]} scene */
  show(scene) {
    this.scene = scene;
    this.draw();
  }

  histogram() {
    const { series, shown } = this.scene;
    const bins = Math.ceil(this.width / BAR_PITCH);
    const span = this.profile.wholeSteps(shown);
    const count = () => new Histogram(series, this.layers, this.profile.stacks.cuts, span, bins);
    return this.stages.run("bins", [series, shown.from, shown.to, bins], count);
  }

  /** @param {number} time */
  xOf(time) {
    const { from, to } = this.scene.shown;
    return clamp((time - from) / (to - from), 0, 1) * this.width;
  }

  /** @param {number} x */
  timeAt(x) {
    const { from, to } = this.scene.shown;
    return from + clamp(x / this.width, 0, 1) * (to - from);
  }

  draw() {
    this.width = byId("load").clientWidth;
    if (!this.scene.series || !this.width) return;
    const context = freshContext(this.canvas, this.width, TIMELINE_HEIGHT);
    context.font = `11px ${this.scene.palette.font}`;
    this.drawBars(context);
    this.drawLosses(context);
    this.drawRange(context);
    this.drawAxis(context);
  }

  /** @param {CanvasRenderingContext2D} context */
  drawBars(context) {
    const { palette, series } = this.scene;
    const bins = this.histogram();
    const scale = (BARS_BOTTOM - BARS_TOP) / (bins.peak || 1);
    for (let bin = 0; bin < bins.count; bin++) {
      const left = Math.round(this.xOf(bins.from + bin * bins.width));
      const width = Math.round(this.xOf(bins.from + (bin + 1) * bins.width)) - left;
      let bottom = BARS_BOTTOM;
      /** @type {(weight: number, colour: string) => void} */
      const pile = (weight, colour) => {
        if (weight <= 1e-6) return;
        const height = Math.max(weight * scale, 0.75);
        context.fillStyle = colour;
        context.fillRect(left, (bottom -= height), width, height);
      };
      if (series.isMarked) {
        pile(bins.marked[bin], palette.match);
        pile(bins.totals[bin] - bins.marked[bin], palette.line);
      } else {
        LAYERS.forEach((style, layer) => pile(bins.layers[layer][bin], palette.styles[style][0]));
      }
      if (bins.cut[bin]) {
        context.globalAlpha = 0.5 + (0.5 * bins.cut[bin]) / bins.totals[bin];
        context.fillStyle = palette.styles[CUT][1];
        context.fillRect(left, BARS_BOTTOM + 2, width, LANE_HEIGHT);
        context.globalAlpha = 1;
      }
    }
    context.fillStyle = palette.muted;
    if (bins.peak) context.fillText(`peak ${bins.rate(bins.peak)}`, 0, BARS_TOP / 2);
  }

  losses() {
    const { series, shown } = this.scene;
    return lossesOf(this.profile, series.event)
      .filter(({ from, to }) => to >= shown.from && from <= shown.to)
      .map((loss) => {
        const width = Math.max(2, this.xOf(loss.to) - this.xOf(loss.from));
        return { loss, width, left: Math.min(this.xOf(loss.from), this.width - width) };
      });
  }

  /** @param {CanvasRenderingContext2D} context */
  drawLosses(context) {
    // All losses are one path, so that overlaps are not drawn darker.
    const band = new Path2D();
    context.fillStyle = this.scene.palette.loss;
    for (const { left, width } of this.losses()) {
      band.rect(left, BARS_TOP, width, BARS_BOTTOM - BARS_TOP);
      context.fillRect(left, BARS_TOP - 1, width, 3);
    }
    context.globalAlpha = 0.22;
    context.fill(band);
    context.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} context */
  drawRange(context) {
    const { range, palette } = this.scene;
    if (!range) return;
    const [left, right] = [this.xOf(range.from), this.xOf(range.to)].map(Math.round);
    const [top, height] = [BARS_TOP - 1, BARS_BOTTOM + LANE_HEIGHT + 3 - BARS_TOP];
    context.globalAlpha = 0.68;
    context.fillStyle = palette.page;
    context.fillRect(0, top, left, height);
    context.fillRect(right, top, this.width - right, height);
    context.globalAlpha = 1;
    context.fillStyle = palette.accent;
    for (const edge of [left, right]) {
      context.fillRect(edge - 1, top, 2, height);
      context.fillRect(edge - 3, top + height / 2 - 8, 6, 16);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxis(context) {
    const { shown, palette, range } = this.scene;
    const { origin } = this.profile;
    const least = Math.max(1, ((shown.to - shown.from) * 80) / this.width);
    context.fillStyle = palette.line;
    context.fillRect(0, BARS_BOTTOM, this.width, 1);
    context.fillStyle = palette.muted;
    for (const { time, caption } of (origin ? clockTicks : offsetTicks)(shown, least, origin)) {
      const x = Math.round(this.xOf(time));
      if (x + 4 + context.measureText(caption).width > this.width) break;
      context.fillRect(x, AXIS_MIDDLE - 5, 1, 5);
      context.fillText(caption, x + 4, AXIS_MIDDLE);
    }
    context.textAlign = "right";
    const hint = this.scene.series.event.frees
      ? "drag to see what a span allocated and still held at its end"
      : "drag to select a span";
    if (!range) context.fillText(hint, this.width, BARS_TOP / 2);
    context.textAlign = "left";
  }

  /**
   * What a press at `x` would drag: the far edge of the range, all of it, or nothing.
   * @param {number} x
   * @param {Span | null} range
   */
  gripAt(x, range = this.scene.range) {
    if (!range) return { cursor: "crosshair", anchor: this.timeAt(x) };
    const [left, right] = [this.xOf(range.from), this.xOf(range.to)];
    if (Math.abs(x - right) <= GRIP) return { cursor: "ew-resize", anchor: range.from };
    if (Math.abs(x - left) <= GRIP) return { cursor: "ew-resize", anchor: range.to };
    const movable = x > left && x < right && right - left < this.width;
    return { cursor: movable ? "grab" : "crosshair", anchor: this.timeAt(x) };
  }

  /**
   * @param {Span} range
   * @param {number} by
   */
  shifted(range, by) {
    const { from, to } = this.scene.shown;
    by = clamp(by, from - range.from, to - range.to);
    return { from: range.from + by, to: range.to + by };
  }

  /**
   * @param {PointerEvent} event
   * @param {string} [thread] that of the track that was pressed
   */
  onPress({ offsetX: x, pointerId, button, target }, thread) {
    if (button) return;
    const isChosen = thread === this.store.state.thread;
    // On another thread's track, a drag always begins a new span.
    const range = thread && !isChosen ? null : this.scene.range;
    const { cursor, anchor } = this.gripAt(x, range);
    /** @param {number} time */
    const spanTo = (time) =>
      range && cursor === "grab"
        ? this.shifted(range, time - anchor)
        : { from: Math.min(anchor, time), to: Math.max(anchor, time) };
    const onTimeline = cursor === "crosshair" ? { range: "" } : {};
    /** @type {Element} */ (target).setPointerCapture(pointerId);
    this.drag = {
      x,
      moved: false,
      changesAt: (end) => ({
        ...(thread && { thread }),
        range: spanText(spanTo(this.timeAt(end)), this.profile.origin),
      }),
      onClick: thread && !isChosen ? { thread } : onTimeline,
    };
    hideTooltip();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey) return;
    event.preventDefault();
    const { shown, range } = this.scene;
    const step = (shown.to - shown.from) / 50;
    let span = { from: shown.from, to: shown.from + 5 * step };
    if (range && event.shiftKey) {
      span = { ...range, to: clamp(range.to + direction * step, range.from + step, shown.to) };
    } else if (range) {
      span = this.shifted(range, direction * step);
    }
    this.store.set({ range: spanText(span, this.profile.origin) }, "arrows on the timeline");
  }

  /**
   * @param {number} time
   * @param {number} step the precision that it needs
   */
  describeTime(time, step) {
    const { wallStart } = this.profile.header;
    const clock = wallStart ? ` · ${new Date(wallStart + time / 1000).toLocaleTimeString()}` : "";
    return formatOffset(time, step) + clock;
  }

  /** @param {number} x */
  describe(x) {
    const bins = this.histogram();
    const time = this.timeAt(x);
    const bin = Math.min(bins.count - 1, Math.floor((time - bins.from) / bins.width));
    const total = bins.totals[bin];
    /** @type {(title: string, weight: number) => string[] | false} */
    const share = (title, weight) => weight > 0 && [title, formatShare(weight, total)];
    const near = this.losses().filter(({ left, width }) => x > left - 3 && x < left + width + 3);
    return [
      make("h3", "", this.describeTime(time, bins.width)),
      figures([
        ["Load", bins.rate(total)],
        ...LAYERS.map((style, layer) =>
          share(this.profile.names.titles[style], bins.layers[layer][bin]),
        ),
        share("Matched", bins.marked[bin]),
        share("Cut stacks", bins.cut[bin]),
      ]),
      ...describeLoss(near.map(({ loss }) => loss)).map((line) => make("p", "bad", line)),
    ];
  }
}
