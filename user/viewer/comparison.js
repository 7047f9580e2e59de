// Two profiles side by side, as user/export/diff_graph.c writes them.

import { formatCount, formatShare, formatTime } from "./format.js";
import { Names } from "./names.js";
import { arrange, TreeNode } from "./tree.js";

/** @import { Quantity } from "./format.js" */
/** @import { Numbers } from "./payload.js" */
/** @import { Tree } from "./tree.js" */

/**
 * @typedef {{samples: number, total: number, duration: string, caveats: string[]}} Side
 *
 * @typedef {object} ComparisonHeader
 * @property {string} title
 * @property {string} event
 * @property {Quantity} quantity
 * @property {boolean} normalized
 * @property {boolean} perSecond
 * @property {string} caveat what is open about how the two compare, if anything
 * @property {Side} before
 * @property {Side} after
 * @property {string[]} frameNames
 *
 * @typedef {object} Change In nanoseconds, or in thousandths of any other quantity.
 * @property {number} before
 * @property {number} after
 * @property {number} noise
 * @property {number} trend from -4, shrank most, through 0, within noise, to 4
 */

const NUMBERS_IN_CHANGE = 4;

/** The change in self and in total weight, for each function or each node. */
class Changes {
  /**
   * @param {Numbers} numbers
   * @param {number} count
   */
  constructor(numbers, count) {
    this.values = numbers.fill(new Float64Array(2 * NUMBERS_IN_CHANGE * count));
  }

  /**
   * @param {number} index
   * @param {"self" | "total"} part
   * @returns {Change}
   */
  of(index, part) {
    const { values } = this;
    const at = (2 * index + Number(part === "total")) * NUMBERS_IN_CHANGE;
    const trend = values[at + 3] - 4;
    return { before: values[at], after: values[at + 1], noise: values[at + 2], trend };
  }
}

export class Comparison {
  /**
   * @param {ComparisonHeader} header
   * @param {Numbers} numbers
   */
  constructor(header, numbers) {
    this.header = header;
    this.names = new Names(header.frameNames, numbers);
    this.functions = new Changes(numbers, this.names.texts.length);

    const count = numbers.next();
    this.nodeNames = new Int32Array(count);
    /** Children are linked lists, which end with 0. */
    this.firstChild = new Int32Array(count);
    this.nextSibling = new Int32Array(count);
    for (let node = 0; node < count; node++) {
      this.nodeNames[node] = numbers.next();
      const parent = node - numbers.next();
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    this.nodes = new Changes(numbers, count);
  }

  /** @param {number} amount */
  format(amount) {
    return this.header.quantity.isTime ? formatTime(amount / 1000) : formatCount(amount / 1000);
  }

  /** @param {{before: number, after: number}} change */
  formatDifference({ before, after }) {
    return signOf(after - before) + this.format(Math.abs(after - before));
  }
}

/** @param {number} difference */
const signOf = (difference) => (difference ? (difference > 0 ? "+" : "−") : "");

/** @param {{before: number, after: number}} change */
export function formatRatio({ before, after }) {
  if (before !== after && !(before && after)) return before ? "gone" : "new";
  return signOf(after - before) + formatShare(Math.abs(after - before), before);
}

/**
 * A node's `from` is its index in the comparison.
 * @implements {Tree}
 */
export class ComparisonTree {
  /**
   * @param {Comparison} comparison
   * @param {string} width "before", "after", or anything else for both together
   * @param {boolean} byName
   */
  constructor(comparison, width, byName) {
    this.comparison = comparison;
    this.names = comparison.names;
    this.width = width;
    this.byName = byName;
    this.root = this.nodeFor(0, null);
  }

  /** @param {number} index */
  widthOf(index) {
    const { before, after } = this.comparison.nodes.of(index, "total");
    return (this.width === "after" ? 0 : before) + (this.width === "before" ? 0 : after);
  }

  /**
   * @param {number} index
   * @param {TreeNode | null} parent
   */
  nodeFor(index, parent) {
    const node = new TreeNode(this.comparison.nodeNames[index], parent);
    node.from = index;
    node.total = this.widthOf(index);
    return node;
  }

  /** @param {TreeNode} node */
  childrenOf(node) {
    if (node.children) return node.children;
    const { firstChild, nextSibling } = this.comparison;
    const children = [];
    for (let child = firstChild[node.from]; child; child = nextSibling[child]) {
      if (this.widthOf(child)) children.push(this.nodeFor(child, node));
    }
    return arrange(node, children, this.names, this.byName);
  }

  /**
   * @param {TreeNode} node
   * @param {Uint8Array} marks
   */
  matchedIn(node, marks) {
    const { firstChild, nextSibling, nodeNames } = this.comparison;
    const open = [node.from];
    let weight = 0;
    for (let index; (index = open.pop()) !== undefined;) {
      if (marks[nodeNames[index]]) weight += this.widthOf(index);
      else for (let child = firstChild[index]; child; child = nextSibling[child]) open.push(child);
    }
    return weight;
  }
}
