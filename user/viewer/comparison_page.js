// The page for `backdraft diff`: the differential flame graph, and what grew and what shrank.

import { ComparisonTree, formatRatio } from "./comparison.js";
import { byId, figures, fill, make } from "./dom.js";
import { describeAmount, plural } from "./format.js";
import { GROUP } from "./names.js";
import { Shell, showHeading, showLegend, showWarnings } from "./shell.js";
import { Stages } from "./state.js";
import { nameWithSwatch, textColumn } from "./table.js";

/** @import { Change, Comparison } from "./comparison.js" */
/** @import { Steps } from "./steps.js" */
/** @import { Column } from "./table.js" */
/** @import { TreeNode } from "./tree.js" */

/** @type {[string, string][]} */
const WIDTHS = [
  ["", "both together"],
  ["before", "before"],
  ["after", "after"],
];

const PARTS = /** @type {const} */ (["self", "total"]);
const CHANGES_IN_HEADLINE = 3;

/** @param {Change} change */
const trendClass = ({ trend }) => (trend ? (trend > 0 ? "grew" : "shrank") : "steady");

export class ComparisonPage {
  /** @param {Comparison} comparison */
  constructor(comparison) {
    const { title, event, quantity, normalized, perSecond, caveat, before, after } =
      comparison.header;
    this.comparison = comparison;
    this.stages = new Stages();
    this.shell = new Shell(comparison.names, this);

    document.body.classList.add("comparison");
    showHeading(title, [
      `before: ${plural(before.samples, "sample")}, ${before.duration}`,
      `after: ${plural(after.samples, "sample")}, ${after.duration}`,
      normalized && "scaled to equal totals",
      perSecond && `compared per second: after is scaled to ${before.duration}`,
    ]);
    showLegend([
      ["grew", "Grew"],
      ["shrank", "Shrank"],
      ["steady", "Within noise"],
    ]);

    const scale = quantity.isTime ? 1 : 1000;
    const from = comparison.format(before.total * scale);
    const to = describeAmount(quantity, after.total);
    const verdict = normalized || comparison.nodes.of(0, "total").trend ? "" : ", within noise";
    const ratio = formatRatio({ before: before.total, after: after.total }) + verdict;
    byId("only-event").textContent = event;
    byId("amount").textContent = `${from} → ${to} (${ratio})`;
    this.showVerdict();

    showWarnings([
      caveat && `Compared ${caveat}.`,
      ...before.caveats.map((text) => `Before: ${text}.`),
      ...after.caveats.map((text) => `After: ${text}.`),
    ]);
  }

  /** The totals may agree although much has changed, so the headline also speaks of functions. */
  showVerdict() {
    const { comparison } = this;
    const { names, functions, nodes, nodeNames } = comparison;
    const isFunction = (/** @type {number} */ name) => names.kinds[name] !== GROUP;
    const changed = [...names.kinds.keys()]
      .filter((name) => isFunction(name) && PARTS.some((part) => functions.of(name, part).trend))
      .sort(this.byChange("self"));
    const paths = nodeNames.filter((name, at) => isFunction(name) && nodes.of(at, "total").trend);

    let summary = "No function changed beyond noise";
    if (changed.length) summary = `${plural(changed.length, "function")} changed`;
    else if (paths.length) summary += `, but ${plural(paths.length, "call path")} did`;
    const largest = changed.slice(0, CHANGES_IN_HEADLINE).map((name) => {
      const own = functions.of(name, "self");
      const change = own.trend ? own : functions.of(name, "total");
      const amount = comparison.formatDifference(change) + (own.trend ? "" : " in its calls");
      const link = make(
        "button",
        trendClass(change),
        nameWithSwatch(names, name),
        make("b", "", amount),
      );
      link.addEventListener("click", () => this.shell.table.choose(name));
      return link;
    });
    fill(byId("verdict"), make("b", "", summary), ...largest);
  }

  /**
   * Changes beyond noise come first: those in `part`, and then those in the other part.
   * @param {"self" | "total"} part
   * @returns {(a: number, b: number) => number}
   */
  byChange(part) {
    const { names, functions } = this.comparison;
    const ranks = names.texts.map((_, name) => {
      const changes = [part, ...PARTS].map((each) => functions.of(name, each));
      const real = changes.findIndex(({ trend }) => trend);
      const { before, after } = changes[Math.max(0, real)];
      return { tier: real < 0 ? changes.length : real, size: Math.abs(after - before) };
    });
    return (a, b) => ranks[a].tier - ranks[b].tier || ranks[b].size - ranks[a].size;
  }

  /** @returns {Steps} */
  *render() {
    const { shell, stages, comparison } = this;
    const { names, functions, nodes } = comparison;
    const { state } = shell.store;
    const marks = shell.marks();

    stages.run("menu", [state.width], () => shell.showMenu("width", WIDTHS, state.width));
    stages.run("table", [marks, state.sort], () => {
      const rows = [...names.kinds.keys()].filter((name) => {
        const { before, after } = functions.of(name, "total");
        return names.kinds[name] !== GROUP && before + after > 0 && (marks?.[name] ?? 1);
      });
      shell.table.show(this.columns(), rows, state.sort);
    });

    const tree = stages.run(
      "tree",
      [state.width, state.order],
      () => new ComparisonTree(comparison, state.width, state.order === "name"),
    );
    const look = {
      /** @param {TreeNode} node */
      colourOf(node) {
        const { grew, shrank, steady } = shell.palette;
        const { trend } = nodes.of(node.from, "total");
        return trend ? (trend > 0 ? grew : shrank)[Math.abs(trend) - 1] : steady;
      },
      /** @param {TreeNode} node */
      noteOf(node) {
        const change = nodes.of(node.from, "total");
        return change.trend ? formatRatio(change) : "";
      },
      keepColours: true,
    };
    yield* shell.showTree(tree, look, [], "There are no samples to draw.");
  }

  /** @returns {Column[]} */
  columns() {
    const { comparison } = this;
    const { names, functions } = comparison;

    /** @type {(part: "self" | "total", title: string) => Column} */
    const changeColumn = (part, title) => {
      const changes = names.texts.map((_, name) => functions.of(name, part));
      return {
        id: `${part}-change`,
        title,
        compare: this.byChange(part),
        cell: (name) =>
          make(
            "span",
            `change ${trendClass(changes[name])}`,
            make("b", "", comparison.formatDifference(changes[name])),
            make("span", "", changes[name].trend ? formatRatio(changes[name]) : "within noise"),
          ),
      };
    };
    /** @type {(part: "self" | "total", side: "before" | "after", title: string) => Column} */
    const sideColumn = (part, side, title) => ({
      id: `${part}-${side}`,
      title,
      compare: (a, b) => functions.of(b, part)[side] - functions.of(a, part)[side],
      cell: (name) => comparison.format(functions.of(name, part)[side]),
    });

    return [
      changeColumn("self", "Change in self"),
      sideColumn("self", "before", "Before"),
      sideColumn("self", "after", "After"),
      textColumn("function", "Function", names.texts, (name) => nameWithSwatch(names, name)),
      changeColumn("total", "Change in total"),
      sideColumn("total", "before", "Before"),
      sideColumn("total", "after", "After"),
    ];
  }

  /** @param {TreeNode} node */
  describe(node) {
    const { comparison } = this;
    /** @type {(title: string, change: Change) => string[] | false} */
    const row = (title, change) =>
      change.before + change.after > 0 && [
        title,
        comparison.format(change.before),
        comparison.format(change.after),
        `${comparison.formatDifference(change)} ± ${comparison.format(change.noise)}`,
        change.trend ? formatRatio(change) : "within noise",
      ];
    return [
      make("h3", "", nameWithSwatch(comparison.names, node.name)),
      figures([
        ["", "Before", "After", "Change", ""],
        row("Total", comparison.nodes.of(node.from, "total")),
        row("Self", comparison.nodes.of(node.from, "self")),
      ]),
    ];
  }
}
