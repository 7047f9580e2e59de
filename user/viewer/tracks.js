// A track for each thread, under the timeline and aligned with it. Dragging along one selects both
// the thread and the span.

import { Activity, eventsOfTracks, listThreads, RUNNING, THREAD_STATES } from "./activity.js";
import { byId, clamp, figures, fill, freshContext, make } from "./dom.js";
import { formatShare, plural } from "./format.js";
import { describeWeight } from "./profile.js";
import { Stages } from "./state.js";
import { keepingEnd } from "./table.js";

/** @import { Threads } from "./activity.js" */
/** @import { ProfileEvent } from "./profile.js" */
/** @import { Filter } from "./selection.js" */
/** @import { Steps } from "./steps.js" */
/** @import { Timeline } from "./timeline.js" */

/** As the height of a button in #track-names. */
const TRACK_PITCH = 18;
const TRACK_HEIGHT = 16;
const TRACK_BIN = 3;
const STATE_SWATCHES = ["running", "runnable", "blocked"];
/** In a smaller window, the tracks are shown only on request. */
const ROOM_FOR_TRACKS = "(min-width: 761px) and (min-height: 600px)";

export class Tracks {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    const { header, events } = timeline.profile;
    this.timeline = timeline;
    this.store = timeline.store;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("track-bars"));
    this.stages = new Stages();
    /** @type {{threads: Threads, activity: Activity} | null} */
    this.drawn = null;
    /** A lone thread that never waits would only repeat the timeline. */
    this.areUseful =
      header.tasks.some(({ thread }) => thread !== header.tasks[0].thread) ||
      events.some(({ unit, samples }) => unit.weighsTime && samples);
    // The agent's page has its overview in that room.
    this.byDefault = !header.live && matchMedia(ROOM_FOR_TRACKS).matches;

    timeline.followPointer(this.canvas, (event) => this.describe(event));
    this.canvas.addEventListener("pointerdown", (event) =>
      timeline.onPress(event, this.threadOf(this.rowAt(event))),
    );
  }

  areShown() {
    const { tracks } = this.store.state;
    return this.areUseful && (tracks ? tracks === "shown" : this.byDefault);
  }

  toggle() {
    const other = this.byDefault ? "hidden" : "shown";
    if (this.areUseful) this.store.set({ tracks: this.areShown() === this.byDefault ? other : "" });
  }

  /** Makes room for the tracks, which changes the timeline's width. */
  arrange() {
    byId("threads").ariaPressed = String(this.areShown());
    byId("timeline").classList.toggle("with-tracks", this.areShown());
  }

  /** @param {PointerEvent} event */
  rowAt({ offsetY }) {
    return clamp(Math.floor(offsetY / TRACK_PITCH), 0, (this.drawn?.threads.names.length ?? 1) - 1);
  }

  /** @param {number} row */
  threadOf(row) {
    return this.timeline.profile.names.texts[this.drawn?.threads.names[row] ?? -1];
  }

  /**
   * @param {ProfileEvent} event
   * @param {Filter} filter all but that of the thread, so that another can still be chosen
   * @param {Uint8Array} chosen by task: whether it passes that too
   * @returns {Steps}
   */
  *show(event, filter, chosen) {
    if (!this.areShown()) return;
    const { stages, timeline } = this;
    const { profile, width } = timeline;
    const { shown, range, palette } = timeline.scene;
    const threads = yield* stages.runInSteps("threads", [event, filter], () =>
      listThreads(profile, eventsOfTracks(profile, event), filter),
    );
    const activity = stages.run(
      "activity",
      [threads, shown.from, shown.to, width],
      () =>
        new Activity(
          threads,
          filter.hidden,
          profile.wholeSteps(shown),
          Math.ceil(width / TRACK_BIN) || 1,
        ),
    );
    yield;
    this.drawn = { threads, activity };
    stages.run("names", [threads], () => this.showNames(threads));
    stages.run("drawing", [activity, palette], () => this.draw(threads, activity));

    const rows = new Set(threads.rows.filter((_, task) => chosen[task]));
    const { thread } = this.store.state;
    byId("track-names")
      .querySelectorAll("button")
      .forEach((name, row) => (name.ariaPressed = String(Boolean(thread) && rows.has(row))));
    byId("tracks").classList.toggle("narrowed", Boolean(thread));
    const { style } = byId("tracks");
    style.setProperty("--width", `${width}px`);
    style.setProperty("--from", `${Math.round(range ? timeline.xOf(range.from) : 0)}px`);
    style.setProperty("--to", `${Math.round(range ? timeline.xOf(range.to) : width)}px`);
  }

  /** @param {Threads} threads */
  showNames({ names, omitted, sources }) {
    const buttons = names.map((_, row) => {
      const thread = this.threadOf(row);
      const [, name, id] = /^(.*?)( \(\w+\))?$/s.exec(thread) ?? [];
      const element = make("button", "", keepingEnd(name), id && make("span", "aside", id));
      element.title = thread;
      element.addEventListener("click", () => this.store.toggle("thread", thread));
      return element;
    });
    fill(byId("track-names"), ...buttons);
    byId("tracks-omitted").textContent = omitted
      ? `${plural(omitted, "less busy thread")} not shown. Filter by process to see more.`
      : "";

    const { name, unit } = sources[0].event;
    const hasWaits = sources.some(({ event }) => event.unit.weighsTime);
    const titles = [
      unit.isTimer || name === "wall" ? THREAD_STATES[RUNNING] : !hasWaits && name,
      ...(hasWaits ? THREAD_STATES.slice(1) : []),
    ];
    /** @type {(title: string | false, state: number) => HTMLElement | false} */
    const key = (title, state) =>
      Boolean(title) && make("span", "", make("i", `swatch ${STATE_SWATCHES[state]}`), title);
    fill(byId("track-legend"), ...titles.map(key));
  }

  /**
   * @param {Threads} threads
   * @param {Activity} activity
   */
  draw({ names }, activity) {
    const { timeline } = this;
    const { palette } = timeline.scene;
    const context = freshContext(this.canvas, timeline.width, names.length * TRACK_PITCH);
    const edges = Array.from({ length: activity.count + 1 }, (_, bin) =>
      Math.round(timeline.xOf(activity.from + bin * activity.width)),
    );
    names.forEach((_, row) => {
      const floor = row * TRACK_PITCH + TRACK_HEIGHT + 1;
      context.fillStyle = palette.panel;
      context.fillRect(0, floor - TRACK_HEIGHT, timeline.width, TRACK_HEIGHT);
      const piled = new Uint8Array(activity.count);
      palette.states.forEach((colour, state) => {
        context.fillStyle = colour;
        piled.forEach((below, bin) => {
          const share = activity.amount(row, state, bin) / activity.full;
          if (share < 1e-9) return;
          // However briefly a thread ran, that shows.
          const least = Number(state === RUNNING);
          const height = clamp(Math.round(share * TRACK_HEIGHT), least, TRACK_HEIGHT - below);
          piled[bin] += height;
          context.fillRect(edges[bin], floor - piled[bin], edges[bin + 1] - edges[bin], height);
        });
      });
    });
  }

  /** @param {PointerEvent} event */
  describe(event) {
    if (!this.drawn) return [];
    const { threads, activity } = this.drawn;
    const row = this.rowAt(event);
    const time = this.timeline.timeAt(event.offsetX);
    const bin = clamp(Math.floor((time - activity.from) / activity.width), 0, activity.count - 1);
    const counted = threads.sources[0].event;
    const rows = THREAD_STATES.map((title, state) => {
      const amount = activity.amount(row, state, bin);
      if (amount < 1e-6) return false;
      return activity.isTime
        ? [title, formatShare(Math.min(amount, activity.width), activity.width)]
        : [counted.name, describeWeight(counted, amount)];
    });
    return [
      make("h3", "", this.threadOf(row)),
      make("p", "muted", this.timeline.describeTime(time, activity.width)),
      rows.some(Boolean) ? figures(rows) : make("p", "", "No samples"),
    ];
  }
}
