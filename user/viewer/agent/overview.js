// The overview of the history: its lanes, its axis, the snapshots, and dragging out a span.

import {
  button,
  byId,
  clamp,
  figures,
  fill,
  freshContext,
  hideTooltip,
  make,
  showTooltip,
} from "../dom.js";
import { formatClock, formatDay, formatTime } from "../format.js";
import { parseSpan, spanText, Stages } from "../state.js";
import { clockTicks } from "../ticks.js";
import { formatCpus, LANE_PITCH, lanesOf } from "./lanes.js";
import { askAgent, describeDatedSpan, givenFilters, spanParameters } from "./routes.js";

/** @import { Shell } from "../shell.js" */
/** @import { Span } from "../state.js" */
/** @import { Lane, OverviewAnswer } from "./lanes.js" */
/** @import { Parameters } from "./routes.js" */

/**
 * @typedef {object} OverviewOwner
 * @property {() => [string, Span][]} marks the spans on screen, each with its caption
 * @property {(span: Span, compares: boolean) => void} choose
 * @property {(filters: Parameters) => void} selectContainer
 */

const AXIS_HEIGHT = 18;
/** How far the pointer must move to be dragging, and how far from it a click finds a peak. */
const REACH = 4;
const LEAST_CLICKED = 10e6;
const LEAST_PERIOD = 60e6;
/** A snapshot's name does not tell its span. By default it is the minute before its trigger. */
const SNAPSHOT_SPAN = { from: -60e6, to: 10e6 };

export class Overview {
  /**
   * @param {Shell} shell
   * @param {OverviewOwner} owner
   */
  constructor(shell, owner) {
    this.shell = shell;
    this.owner = owner;
    this.stages = new Stages();
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("lane-chart"));
    /** @type {OverviewAnswer | null} */
    this.answer = null;
    /** @type {Lane[]} */
    this.lanes = [];
    this.shown = { from: 0, to: 1 };
    this.width = 0;
    /** @type {{x: number, span: Span | null} | null} */
    this.drag = null;
    this.listen();
  }

  listen() {
    const { canvas, shell } = this;
    const order = /** @type {HTMLSelectElement} */ (byId("lane-order"));
    shell.control("show-lanes", "o", () =>
      shell.store.set({ lanes: shell.store.state.lanes ? "" : order.value }),
    );
    order.addEventListener("change", () => shell.store.set({ lanes: order.value }));
    shell.control("zoom-in", "+", () => this.zoom(1 / 4));
    shell.control("zoom-out", "-", () => this.zoom(4));
    byId("zoom-all").addEventListener("click", () => shell.store.set({ period: "" }));

    new ResizeObserver(() => this.render()).observe(byId("lane-plot"));
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button || !this.answer) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = { x: event.offsetX, span: null };
    });
    canvas.addEventListener("pointermove", (event) => this.onMove(event));
    canvas.addEventListener("pointerup", (event) => this.onRelease(event));
    canvas.addEventListener("pointercancel", () => this.cancelDrag());
    canvas.addEventListener("pointerleave", hideTooltip);
    addEventListener("keydown", ({ key }) => key === "Escape" && this.cancelDrag());
  }

  cancelDrag() {
    this.drag = null;
    this.showMarks();
  }

  /**
   * Zooms around the span on screen, or else around the middle.
   * @param {number} factor
   */
  zoom(factor) {
    const { from, to } = this.shown;
    const open = this.owner.marks().at(-1)?.[1];
    const around = open && open.to > from && open.from < to ? open : this.shown;
    const length = Math.max(LEAST_PERIOD, (to - from) * factor);
    const end = Math.min((around.from + around.to + length) / 2, Math.max(to, Date.now() * 1000));
    const period = { from: Math.max(0, end - length), to: end };
    if (this.answer) this.shell.store.set({ period: spanText(period, 0) });
  }

  /**
   * False if the span is known to have no samples.
   * @param {Span} span
   */
  mayHold({ from, to }) {
    if (!this.answer || this.shell.store.state.period) return true;
    return this.answer.parts.some((part) => part.from * 1e6 < to && part.to * 1e6 > from);
  }

  /** @param {string} period */
  async load(period) {
    const span = parseSpan(period, 0);
    const points = String(clamp(this.width >> 1, 100, 2000));
    let answer = null;
    let problem = "";
    byId("history-plot").ariaBusy = "true";
    try {
      answer = await askAgent("overview", [
        ["points", points],
        ...(span ? spanParameters(span) : []),
      ]);
    } catch (error) {
      problem = `The overview cannot be shown. ${/** @type {Error} */ (error).message}`;
    }
    if (period !== this.shell.store.state.period) return;
    this.answer = answer;
    if (answer) this.shown = { from: answer.from * 1e6, to: answer.to * 1e6 };
    byId("history-note").textContent =
      problem || (answer.containers.length ? "" : "No CPU time was sampled in this period.");
    this.render();
    byId("history-plot").ariaBusy = "false";
  }

  render() {
    const { state } = this.shell.store;
    byId("history").classList.toggle("expanded", Boolean(state.lanes));
    byId("show-lanes").ariaPressed = String(Boolean(state.lanes));
    byId("lane-order").hidden = !state.lanes;
    if (state.lanes) /** @type {HTMLSelectElement} */ (byId("lane-order")).value = state.lanes;
    for (const id of ["zoom-out", "zoom-all"]) byId(id).toggleAttribute("disabled", !state.period);

    this.width = byId("lane-plot").clientWidth;
    if (!this.width) return;
    this.stages.run("answer", [state.period], () => this.load(state.period));
    this.stages.run("lanes", [this.answer, state.lanes], () => this.listLanes(state.lanes));
    this.stages.run("drawing", [this.lanes, this.width, this.shell.palette], () => this.draw());
    this.showMarks();
  }

  /** @param {string} order empty for a single lane: the chosen container's, or the sum */
  listLanes(order) {
    const given = new URLSearchParams(givenFilters());
    /** @param {Lane} lane */
    const isChosen = ({ name, pod }) =>
      given.get("container") === name && (given.get("pod") ?? pod) === pod;
    const lanes = this.answer ? lanesOf(this.answer, order === "spike") : [];
    this.lanes = order || !lanes.length ? lanes : [lanes.find(isChosen) ?? lanes[0]];

    const rows = this.lanes.map((lane) => {
      const chosen = isChosen(lane);
      const { filters, name, pod } = lane;
      const title = chosen || !filters?.length ? "Show every container" : `Show only ${name}`;
      const row = button("", `${title}${pod && !chosen ? ` in ${pod}` : ""}`, () =>
        this.owner.selectContainer(chosen ? [] : (filters ?? [])),
      );
      row.disabled = !filters;
      row.ariaPressed = String(chosen);
      fill(
        row,
        make("span", "name", name, pod && make("span", "muted", ` ${pod}`)),
        ...[lane.mean, lane.peak].map((cpus) => make("span", "muted", formatCpus(cpus))),
      );
      return row;
    });
    fill(byId("lane-names"), ...rows);
  }

  /** @param {number} time */
  xOf(time) {
    const { from, to } = this.shown;
    return clamp((time - from) / (to - from), 0, 1) * this.width;
  }

  /** @param {number} x */
  timeAt(x) {
    const { from, to } = this.shown;
    return from + clamp(x / this.width, 0, 1) * (to - from);
  }

  draw() {
    const { answer, shown, width } = this;
    const { palette } = this.shell;
    const chart = freshContext(this.canvas, width, Math.max(1, this.lanes.length) * LANE_PITCH);
    const axis = freshContext(/** @type {HTMLCanvasElement} */ (byId("ticks")), width, AXIS_HEIGHT);
    fill(byId("snapshots"), ...(answer?.snapshots ?? []).map((each) => this.snapshotMark(each)));
    if (!answer) return;

    /** @param {number} point */
    const xOf = (point) => this.xOf(shown.from + point * answer.step * 1e6);
    this.lanes.forEach((lane, row) => lane.draw(chart, palette, xOf, (row + 1) * LANE_PITCH - 1));
    axis.font = `11px ${palette.font}`;
    axis.fillStyle = palette.muted;
    for (const { time, caption } of clockTicks(shown, ((shown.to - shown.from) * 70) / width, 0)) {
      const x = Math.round(this.xOf(time));
      if (x + 4 + axis.measureText(caption).width > width) break;
      axis.fillRect(x, 0, 1, 6);
      axis.fillText(caption, x + 4, AXIS_HEIGHT / 2 + 1);
    }
  }

  /** @param {OverviewAnswer["snapshots"][0]} snapshot */
  snapshotMark({ time, cause, file }) {
    const at = Math.round(time * 1000) * 1000;
    const to = Math.min(at + SNAPSHOT_SPAN.to, this.shown.to);
    const title = `Snapshot for ${cause} at ${formatDay(at)}, ${formatClock(at, 1e6)}: ${file}`;
    const mark = button("", title, () =>
      this.owner.choose({ from: at + SNAPSHOT_SPAN.from, to }, false),
    );
    mark.ariaLabel = title;
    mark.style.left = `${this.xOf(at)}px`;
    return mark;
  }

  showMarks() {
    const marks = this.answer ? this.owner.marks() : [];
    if (this.drag?.span) marks.push(["", this.drag.span]);
    const boxes = marks
      .filter(([, { from, to }]) => to >= this.shown.from && from <= this.shown.to)
      .map(([caption, { from, to }]) => {
        const box = make("div", "", caption && make("span", "", caption));
        box.style.left = `${this.xOf(from)}px`;
        box.style.width = `${this.xOf(to) - this.xOf(from)}px`;
        return box;
      });
    fill(byId("open-spans"), ...boxes);
  }

  /**
   * The lane under the pointer, and the point near it that stands out most.
   * @param {PointerEvent} event
   */
  pointAt({ offsetX: x, offsetY: y }) {
    const lane = this.lanes[clamp(Math.floor(y / LANE_PITCH), 0, this.lanes.length - 1)];
    const step = (this.answer?.step ?? 1) * 1e6;
    const [first, last] = [x - REACH, x + REACH].map((edge) =>
      Math.floor((Math.min(this.timeAt(edge), this.shown.to - 1) - this.shown.from) / step),
    );
    const point = lane?.highestPoint(first, last) ?? first;
    const from = this.shown.from + point * step;
    return { lane, point, span: { from, to: Math.min(from + step, this.shown.to) } };
  }

  /** @param {PointerEvent} event */
  onMove(event) {
    const { drag } = this;
    const { offsetX: x, clientX, clientY } = event;
    if (!drag) return this.answer && showTooltip(clientX, clientY, this.describe(event));
    if (!drag.span && Math.abs(x - drag.x) < REACH) return;
    const from = Math.floor(this.timeAt(Math.min(x, drag.x)) / 1e6) * 1e6;
    const to = Math.ceil(this.timeAt(Math.max(x, drag.x)) / 1e6) * 1e6;
    drag.span = { from, to: Math.min(to, this.shown.to) };
    showTooltip(clientX, clientY, [
      make("h3", "", describeDatedSpan(drag.span)),
      make("p", "muted", formatTime(drag.span.to - from)),
    ]);
    this.showMarks();
  }

  /** @param {PointerEvent} event */
  onRelease(event) {
    if (!this.drag) return;
    const { from, to } = this.pointAt(event).span;
    const margin = Math.max(0, Math.ceil((LEAST_CLICKED - (to - from)) / 2e6) * 1e6);
    const clicked = { from: from - margin, to: Math.min(to + margin, this.shown.to) };
    const span = this.drag.span ?? clicked;
    this.drag = null;
    hideTooltip();
    if (span.to > span.from) this.owner.choose(span, event.shiftKey);
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const { lane, point, span } = this.pointAt(event);
    const [mean, peak] = [lane?.cpus[point] ?? null, lane?.peaks[point] ?? 0];
    const part = this.answer?.parts.find(({ to }) => to * 1e6 > span.from);
    const heading = make("h3", "", describeDatedSpan(span));
    if (mean === null) return [heading, make("p", "muted", lane ? "Nothing was recorded." : "")];
    return [
      heading,
      make("p", "", lane.name, make("span", "muted", ` ${lane.pod}`)),
      figures([
        ["Mean", `${formatCpus(mean)} CPUs`],
        ["Peak", `${formatCpus(peak)} CPUs`],
        ["Kept", part?.step ? `in steps of ${formatTime(part.step * 1e6)}` : "each sample"],
      ]),
    ];
  }
}
