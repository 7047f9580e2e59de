// The page for `backdraft diff`: the differential flame graph, and what grew and what shrank.

import { ComparisonTree, formatRatio } from "./comparison.js";
import { byId, figures, make } from "./dom.js";
import { describeAmount, plural } from "./format.js";
import { GROUP } from "./names.js";
import { Shell, showHeading, showLegend, showWarnings } from "./shell.js";
import { Stages } from "./state.js";
import { nameWithSwatch, textColumn } from "./table.js";

/** @import { Change, Comparison } from "./comparison.js" */
/** @import { Column } from "./table.js" */
/** @import { TreeNode } from "./tree.js" */

/** @type {[string, string][]} */
const WIDTHS = [
  ["", "both together"],
  ["before", "before"],
  ["after", "after"],
];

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

    showWarnings([
      caveat && `Compared ${caveat}.`,
      ...before.caveats.map((text) => `Before: ${text}.`),
      ...after.caveats.map((text) => `After: ${text}.`),
    ]);
  }

  render() {
    const { shell, stages, comparison } = this;
    const { names, functions, nodes } = comparison;
    const { state } = shell.store;
    const marks = shell.search()?.marks;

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
    shell.showTree(tree, look, [], "There are no samples to draw.");
  }

  /** @returns {Column[]} */
  columns() {
    const { comparison } = this;
    const { names, functions } = comparison;

    /** @type {(part: "self" | "total", title: string) => Column} */
    const changeColumn = (part, title) => {
      const changes = names.texts.map((_, name) => functions.of(name, part));
      const size = changes.map(({ before, after }) => Math.abs(after - before));
      /** @param {number} name */
      const real = (name) => Number(changes[name].trend !== 0);
      return {
        id: `${part}-change`,
        title,
        compare: (a, b) => real(b) - real(a) || size[b] - size[a],
        cell: (name) =>
          make(
            "span",
            `change ${trendClass(changes[name])}`,
            make("b", "", comparison.formatDifference(changes[name])),
            make("span", "", real(name) ? formatRatio(changes[name]) : "within noise"),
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
