// The page for one profile. Each stage from samples to pixels is remembered, and runs again only
// when something that it depends on has changed.

import { describeFrame, describeFunction } from "./details.js";
import { button, byId, fill, make } from "./dom.js";
import {
  filterOptions,
  groupingOptions,
  groupingText,
  labelOptions,
  parseGrouping,
} from "./filters.js";
import {
  baseName,
  byText,
  formatClock,
  formatDate,
  formatOffset,
  formatShare,
  formatTime,
  plural,
} from "./format.js";
import { weighFunctions } from "./functions.js";
import { hasLoss, ledgerInBrief, ledgerInFull, lossesOf, warningsOf, whyEmpty } from "./ledger.js";
import { Live } from "./live.js";
import { GROUP, Names, STYLES } from "./names.js";
import { describeWeight, formatWeight } from "./profile.js";
import { FACET_NAMES, markStacks, selectSamples, tasksPassing, weighTasks } from "./selection.js";
import { chip, openDialog, Shell, showHeading, showLegend, showWarnings } from "./shell.js";
import { describeSource } from "./source.js";
import { parseSpan, spanWithin, Stages } from "./state.js";
import { finish } from "./steps.js";
import { meter, nameWithSwatch, textColumn } from "./table.js";
import { Timeline } from "./timeline.js";
import { Tracks } from "./tracks.js";
import { CallTree } from "./tree.js";
import { styleWakers, weighBlame } from "./waits.js";

/** @import { Profile, ProfileEvent, Stacks } from "./profile.js" */
/** @import { Filter, Selection } from "./selection.js" */
/** @import { Span, State } from "./state.js" */
/** @import { Steps } from "./steps.js" */
/** @import { Column } from "./table.js" */
/** @import { TreeNode } from "./tree.js" */

/**
 * @typedef {object} View
 * @property {ProfileEvent} event
 * @property {Stacks} stacks
 * @property {Filter} filter
 * @property {Span | null} range
 * @property {Selection} selection
 */

export class ProfilePage {
  /** @param {Profile} profile */
  constructor(profile) {
    const { header, names } = profile;
    this.profile = profile;
    styleWakers(profile);
    this.stages = new Stages();
    this.shell = new Shell(names, this);
    this.store = this.shell.store;
    this.timeline = header.duration ? new Timeline(profile, this.store) : null;
    this.tracks = this.timeline && new Tracks(this.timeline);

    showHeading(header.title, [
      header.wallStart > 0 && formatDate(header.wallStart),
      header.duration > 0 && formatTime(header.duration),
      header.host,
      header.kernel && `Linux ${header.kernel} ${header.architecture}`,
      header.cpus > 0 && plural(header.cpus, "CPU"),
    ]);
    byId("timeline").hidden = !this.timeline;
    byId("threads").hidden = !this.tracks?.areUseful;
    byId("inlined").hidden = !profile.siteInlined.includes(1);
    byId("idle").hidden = !header.tasks.some((task) => task.isIdle);
    this.live = header.live && new Live(header.live, this.store);
    this.listen();
  }

  listen() {
    const { shell, store } = this;
    shell.control("inverted", "i", () =>
      store.set({ inverted: store.state.inverted ? "" : "1", zoom: "" }),
    );
    shell.control("inlined", "l", () => store.toggle("inlined", "hidden"));
    shell.control("recursion", "r", () => store.toggle("recursion", "hidden"));
    shell.control("idle", "w", () => store.toggle("idle", "hidden"));
    shell.control("ledger", "L", () => {
      fill(byId("ledger-body"), ...ledgerInFull(this.profile));
      openDialog("ledger-dialog");
    });
    shell.control("threads", "T", () => this.tracks?.toggle());
    new ResizeObserver(shell.redraw).observe(byId("load"));
    shell.keys.m = () => this.focusOn(shell.currentName());
    shell.keys.h = () => this.hide(shell.currentName());
    shell.keys.z = () => store.set({ magnify: store.state.range });
  }

  /** @param {number} name */
  isFunction(name) {
    return name >= 0 && this.profile.names.kinds[name] !== GROUP;
  }

  /** @param {number} name */
  focusOn(name, inverted = this.store.state.inverted) {
    if (!this.isFunction(name)) return;
    const key = this.profile.names.key(name);
    this.store.set({ function: key, zoom: "", inverted, focus: key });
  }

  /** @param {number} name */
  hide(name) {
    if (!this.isFunction(name)) return;
    const key = this.profile.names.key(name);
    const { hide, focus } = this.store.state;
    this.store.set({ hide: hide + key, function: "", focus: focus === key ? "" : focus });
  }

  /** @param {string} text from the address */
  spanIn(text) {
    return this.profile.header.recorded ? parseSpan(text, this.profile.origin) : null;
  }

  /** @param {Span} span */
  describeSpan({ from, to }) {
    const { origin } = this.profile;
    const format = origin ? formatClock : formatOffset;
    return [from, to].map((time) => format(origin + time, (to - from) / 20)).join(" to ");
  }

  view() {
    return finish(this.findView());
  }

  /**
   * @param {string} stage
   * @param {State} state
   * @returns {Filter}
   */
  filter(stage, state) {
    const { profile, stages } = this;
    const hidden = stages.run("hidden", [state.hide], () => {
      const hashes = Names.hashesIn(state.hide);
      const marks = Uint8Array.from(profile.names.hashes, (hash) => Number(hashes.includes(hash)));
      return state.hide ? markStacks(profile, profile.stacks, marks) : null;
    });
    const inputs = [hidden, state.label, state.idle, ...FACET_NAMES.map((facet) => state[facet])];
    return stages.run(stage, inputs, () => {
      return { passing: tasksPassing(profile.header.tasks, state), hidden };
    });
  }

  /** @returns {Steps<View>} */
  *findView() {
    const { profile, stages } = this;
    const { header, events } = profile;
    const { state } = this.store;
    const event =
      events.find(({ name }) => name === state.event) ??
      events.find(({ samples }) => samples) ??
      events[0];
    const stacks = stages.run("stacks", [state.inlined, state.recursion], () =>
      profile.stacksWithout(Boolean(state.inlined), Boolean(state.recursion)),
    );
    yield;
    const filter = this.filter("filter", state);
    yield;
    const range = stages.run("range", [state.range], () => {
      const asked = this.spanIn(state.range);
      return asked && spanWithin(profile.wholeSteps(asked), header.duration);
    });
    const selection = yield* stages.runInSteps(
      "selection",
      [event, filter, range, state.group],
      () => selectSamples(profile, event, filter, range, parseGrouping(state.group, profile)),
    );
    return { event, stacks, filter, range, selection };
  }

  /** @param {View} view */
  tree({ stacks, selection }) {
    const { inverted, order, focus } = this.store.state;
    return this.stages.run("tree", [stacks, selection, inverted, order, focus], () => {
      const shape = {
        inverted: Boolean(inverted),
        byName: order === "name",
        focus: this.profile.names.find(focus),
      };
      return new CallTree(this.profile, stacks, selection, shape);
    });
  }

  /** @param {View} view */
  sums(view) {
    return this.stages.run("sums", [view.selection, view.stacks], () =>
      weighFunctions(this.profile, view),
    );
  }

  /** @param {TreeNode} node */
  describe(node) {
    const view = this.view();
    const tree = /** @type {CallTree} */ (this.shell.flame.scene.tree);
    return describeFrame(this.profile, view.event, tree, node, this.sums(view).total[node.name]);
  }

  /** @returns {Steps} */
  *render() {
    const { shell, stages, profile } = this;
    const { state } = this.store;
    const view = yield* this.findView();
    const { event, selection } = view;
    yield;

    byId("inverted").ariaPressed = String(Boolean(state.inverted));
    byId("inlined").ariaPressed = String(!state.inlined);
    byId("recursion").ariaPressed = String(!state.recursion);
    byId("idle").ariaPressed = String(!state.idle);
    byId("amount").textContent = describeWeight(event, selection.total);
    stages.run("event", [event], () => this.showEvent(event));
    stages.run("warnings", [event, view.range], () => showWarnings(this.warnings(view)));
    yield* this.showTimeline(view);
    const tree = this.tree(view);
    yield;

    const look = {
      colourOf: (/** @type {TreeNode} */ node) => shell.palette.ofName(profile.names, node.name),
      noteOf: (/** @type {TreeNode} */ node) => formatShare(node.total, selection.total),
      keepColours: false,
    };
    const whenEmpty = event.samples ? "No samples pass these filters." : whyEmpty(event);
    yield* shell.showTree(tree, look, this.chips(view), whenEmpty);

    // Only the graph follows a drag. The rest catches up at its end.
    if (this.timeline?.drag) return;
    yield;
    stages.run("menus", [selection], () => this.showMenus(view));
    yield;
    if (!state.table) yield* this.showFunctions(view);
  }

  /** @param {View} view */
  warnings({ event, range }) {
    const { header, origin } = this.profile;
    const asked = this.spanIn(this.store.state.range);
    const warnings = warningsOf(this.profile, event);
    if (header.live?.beginsLate) {
      warnings.push(`The agent holds nothing from before ${formatClock(origin, 1e6)}.`);
    }
    if (header.live?.hasNoTarget) warnings.push("None of the agent's targets is running.");
    // A span that was dragged to the end may pass it by a rounding error.
    if (asked && range && asked.to - asked.from > range.to - range.from + 2) {
      const part = range.to > range.from ? "only a part" : "nothing";
      warnings.push(`This profile holds ${part} of the span from ${this.describeSpan(asked)}.`);
    }
    return warnings;
  }

  /** @param {ProfileEvent} event */
  showEvent(event) {
    const { profile } = this;
    /** @type {[string, string][]} */
    const options = profile.events.map((each) => [
      each.name,
      hasLoss(each) ? `${each.name} (with loss)` : each.name,
    ]);
    this.shell.showMenu("event", options, event.name);
    byId("only-event").textContent = options.length < 2 ? event.name : "";
    fill(byId("ledger"), ...ledgerInBrief(profile, event));

    /** @type {[string, string][]} */
    const legend = profile.stylesInUse().map((it) => [STYLES[it], profile.names.titles[it]]);
    if (this.timeline && lossesOf(profile, event).length) legend.push(["loss", "Loss"]);
    showLegend(legend);
  }

  /** @param {View} view */
  showMenus({ event, filter, range }) {
    const { profile } = this;
    const { tasks } = profile.header;
    const { state } = this.store;
    const grouping = parseGrouping(state.group, profile);
    this.shell.showMenu("group", groupingOptions(profile, grouping), groupingText(grouping));

    const weights = weighTasks(event, tasks.length, filter.hidden, range);
    for (const facet of FACET_NAMES) {
      const passing = tasksPassing(tasks, { ...state, [facet]: "" });
      const left = weights.map((weight, task) => weight * passing[task]);
      const varies = state[facet] || tasks.some((task) => task[facet] !== tasks[0][facet]);
      const options = varies ? filterOptions(tasks, left, facet, state[facet]) : [];
      this.shell.showMenu(facet, options, state[facet]);
      byId(facet).classList.toggle("active", Boolean(state[facet]));
    }
    const passing = tasksPassing(tasks, { ...state, label: "" });
    const left = weights.map((weight, task) => weight * passing[task]);
    this.shell.showMenu("label", labelOptions(profile, left, state.label), state.label);
    byId("label").classList.toggle("active", Boolean(state.label));
  }

  /** @param {View} view */
  chips({ range }) {
    const { store } = this;
    const { state } = store;
    const { names } = this.profile;
    const focus = names.texts[names.find(state.focus)];
    const hidden = Names.hashesIn(state.hide).map(
      (hash) => names.texts[names.hashes.indexOf(hash)],
    );
    /** @type {(HTMLElement | false)[]} */
    const chips = [this.live?.filterChip() ?? false];
    if (state.magnify) chips.push(chip("Timeline magnified", () => store.set({ magnify: "" })));
    if (range) {
      const caption =
        range.to > range.from ? this.describeSpan(range) : "A span outside this profile";
      chips.push(
        chip(caption, () => store.set({ range: "" })),
        state.magnify !== state.range &&
          button("Magnify", "Fill the timeline with this span (z)", this.shell.keys.z),
      );
    }
    if (state.hide) {
      chips.push(
        chip(`Without ${hidden.filter(Boolean).join(", ")}`, () => store.set({ hide: "" })),
      );
    }
    if (focus) {
      const caption = `${state.inverted ? "Callers" : "Callees"} of ${focus}`;
      chips.push(chip(caption, () => store.set({ focus: "", zoom: "" })));
    }
    return chips;
  }

  /**
   * @param {View} view
   * @returns {Steps}
   */
  *showTimeline({ event, filter, range, stacks, selection: { levels } }) {
    if (!this.timeline || !this.tracks) return;
    const { profile, shell } = this;
    const { state } = this.store;
    const marks = shell.marks();
    const series = this.stages.run("series", [event, filter, stacks, marks, state.group], () => {
      if (!marks) return { event, filter, isMarked: null };
      const byStack = markStacks(profile, stacks, marks);
      const byTask = filter.passing.map((_, task) => Number(levels.some((l) => marks[l[task]])));
      /** @param {number} i */
      const isMarked = (i) => byStack[event.stacks[i]] + byTask[event.tasks[i]] > 0;
      return { event, filter, isMarked };
    });
    const { duration } = profile.header;
    const whole = { from: 0, to: duration };
    const magnified = spanWithin(this.spanIn(state.magnify) ?? whole, duration);
    const shown = magnified.to > magnified.from ? magnified : whole;
    yield;
    this.tracks.arrange();
    this.timeline.show({ series, shown, range, palette: shell.palette });
    yield;
    const ofAllThreads = this.filter("filter of tracks", { ...state, thread: "" });
    yield* this.tracks.show(event, ofAllThreads, filter.passing);
    yield;
  }

  /**
   * @param {View} view
   * @returns {Steps}
   */
  *showFunctions(view) {
    const { event, selection } = view;
    const { profile, shell, stages } = this;
    const { names, modules } = profile;
    const { state } = this.store;
    const marks = shell.marks();
    const sums = this.sums(view);
    yield;
    const blame = stages.run("blame", [sums], () => weighBlame(profile, view));
    yield;

    /** @type {(id: string, title: string, own: Float64Array, other: Float64Array, all?: number) => Column} */
    const weightColumn = (id, title, own, other, all = selection.total) => ({
      id,
      title,
      compare: (a, b) =>
        own[b] - own[a] || other[b] - other[a] || byText(names.texts[a], names.texts[b]),
      cell: (name) =>
        meter(own[name] / all, formatShare(own[name], all), formatWeight(event, own[name])),
    });
    stages.run("table", [sums, marks, state.sort], () => {
      const selfTitle = event.pastKernel ? "Self, with kernel" : "Self";
      const columns = [
        weightColumn("self", selfTitle, sums.self, sums.total),
        weightColumn("total", "Total", sums.total, sums.self),
        textColumn("function", "Function", names.texts, (name) => nameWithSwatch(names, name)),
        textColumn("module", "Binary", modules, (name) => baseName(modules[name])),
      ];
      if (blame.total) {
        columns.unshift(
          weightColumn("caused", "Made others wait", blame.caused, sums.self, blame.total),
        );
      }
      const rows = sums.listed.filter((name) => marks?.[name] ?? 1);
      shell.table.show(columns, rows, state.sort);
    });

    yield;

    // With nothing chosen, the pane describes the table's first row.
    const chosen = shell.chosen();
    const name = sums.total[chosen] ? chosen : shell.table.rows[0];
    stages.run("details", [sums, name, state.source], () => {
      if (name === undefined) return fill(byId("details"));
      const choose = shell.table.choose.bind(shell.table);
      const subject = { name, total: sums.total[name], waiters: blame.waiters.get(name), choose };
      const lists =
        state.source && profile.header.excerpts && this.isFunction(name)
          ? describeSource(profile, view, name)
          : describeFunction(profile, view, subject);
      fill(byId("details"), this.actionsFor(name), lists);
    });
  }

  /** @param {number} name */
  actionsFor(name) {
    const heading = make("h3", "", nameWithSwatch(this.profile.names, name));
    if (!this.isFunction(name)) return make("header", "", heading);
    const source = button("Source", "Show its source", () => this.store.toggle("source"));
    source.ariaPressed = String(Boolean(this.store.state.source));
    return make(
      "header",
      "",
      heading,
      this.profile.header.excerpts && source,
      button("Graph callers", "Graph every path that leads here", () => this.focusOn(name, "1")),
      button("Graph callees", "Graph all its calls, merged (m)", () => this.focusOn(name, "")),
      button("Hide", "Leave out the samples that pass through it (h)", () => this.hide(name)),
    );
  }
}
