// The timeline: load over time, with loss and cut stacks beneath it, and dragging out a span.

import { byId, clamp, figures, freshContext, hideTooltip, make, showTooltip } from "./dom.js";
import { formatOffset, formatShare } from "./format.js";
import { Histogram, LAYERS, layersOfStacks } from "./histogram.js";
import { describeLoss, lossesOf } from "./ledger.js";
import { CUT } from "./names.js";
import { spanText, Stages } from "./state.js";
import { clockTicks, offsetTicks } from "./ticks.js";

/** @import { Series } from "./histogram.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Span, Store } from "./state.js" */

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
    /** @type {{x: number, moved: boolean, spanTo: (time: number) => Span} | null} */
    this.drag = null;
    this.layers = layersOfStacks(profile);
    this.stages = new Stages();

    const { canvas } = this;
    new ResizeObserver(() => this.draw()).observe(byId("timeline"));
    canvas.addEventListener("pointerdown", (event) => this.onPress(event));
    canvas.addEventListener("pointermove", (event) => this.onMove(event));
    canvas.addEventListener("pointerup", (event) => this.onRelease(event));
    canvas.addEventListener("pointercancel", () => {
      this.drag = null;
      store.set({});
    });
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("keydown", (event) => this.onKey(event));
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
    this.width = byId("timeline").clientWidth;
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
        const height = weight > 1e-6 ? Math.max(weight * scale, 0.75) : 0;
        context.fillStyle = colour;
        context.fillRect(left, (bottom -= height), width, height);
      };
      if (series.isMarked) {
        pile(bins.marked[bin], palette.match);
        pile(bins.totals[bin] - bins.marked[bin], palette.line);
      } else {
        LAYERS.forEach((kind, layer) => pile(bins.layers[layer][bin], palette.kinds[kind][0]));
      }
      if (bins.cut[bin]) {
        context.globalAlpha = 0.5 + (0.5 * bins.cut[bin]) / bins.totals[bin];
        context.fillStyle = palette.kinds[CUT][1];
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
   */
  gripAt(x) {
    const { range } = this.scene;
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

  /** @param {PointerEvent} event */
  onPress({ offsetX: x, pointerId, button }) {
    if (button) return;
    const { cursor, anchor } = this.gripAt(x);
    const { range } = this.scene;
    this.canvas.setPointerCapture(pointerId);
    this.drag = {
      x,
      moved: false,
      spanTo: (time) =>
        range && cursor === "grab"
          ? this.shifted(range, time - anchor)
          : { from: Math.min(anchor, time), to: Math.max(anchor, time) },
    };
    hideTooltip();
  }

  /** @param {PointerEvent} event */
  onMove({ offsetX: x, clientX, clientY }) {
    const { drag } = this;
    if (!drag) {
      this.canvas.style.cursor = this.gripAt(x).cursor;
      showTooltip(clientX, clientY, this.describe(x));
    } else if ((drag.moved ||= Math.abs(x - drag.x) >= GRIP)) {
      this.store.preview({ range: spanText(drag.spanTo(this.timeAt(x)), this.profile.origin) });
    }
  }

  /** @param {PointerEvent} event */
  onRelease({ offsetX: x }) {
    const { drag } = this;
    this.drag = null;
    if (drag?.moved)
      this.store.set({ range: spanText(drag.spanTo(this.timeAt(x)), this.profile.origin) });
    else if (drag && this.gripAt(x).cursor === "crosshair") this.store.set({ range: "" });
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
    this.store.set({ range: spanText(span, this.profile.origin) }, false);
  }

  /** @param {number} x */
  describe(x) {
    const bins = this.histogram();
    const time = this.timeAt(x);
    const bin = Math.min(bins.count - 1, Math.floor((time - bins.from) / bins.width));
    const total = bins.totals[bin];
    const { wallStart } = this.profile.header;
    const clock = wallStart ? ` · ${new Date(wallStart + time / 1000).toLocaleTimeString()}` : "";
    /** @type {(title: string, weight: number) => string[] | false} */
    const share = (title, weight) => weight > 0 && [title, formatShare(weight, total)];
    const near = this.losses().filter(({ left, width }) => x > left - 3 && x < left + width + 3);
    return [
      make("h3", "", `${formatOffset(time, bins.width)}${clock}`),
      figures([
        ["Load", bins.rate(total)],
        ...LAYERS.map((kind, layer) =>
          share(this.profile.names.titles[kind], bins.layers[layer][bin]),
        ),
        share("Matched", bins.marked[bin]),
        share("Cut stacks", bins.cut[bin]),
      ]),
      ...describeLoss(near.map(({ loss }) => loss)).map((line) => make("p", "bad", line)),
    ];
  }
}
