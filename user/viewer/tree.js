// The call tree of a selection, built only as far as it is shown. Each node owns a range of the
// selection's entries, and finds its children by partitioning that range. A frame too narrow to
// draw is never opened, so the cost follows the screen rather than the profile.

import { byText } from "./format.js";
import { Names } from "./names.js";
import { Stages } from "./state.js";

/** @import { Profile, Stacks } from "./profile.js" */
/** @import { Selection } from "./selection.js" */
/** @import { Steps } from "./steps.js" */

export class TreeNode {
  /**
   * @param {number} name
   * @param {TreeNode | null} parent
   */
  constructor(name, parent) {
    this.name = name;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** Its left edge and its width, in weight. */
    this.start = 0;
    this.total = 0;
    /** The range of the tree's own items that it stands for. */
    this.from = 0;
    this.to = 0;
    /** @type {TreeNode[] | null} */
    this.children = null;
  }
}

/**
 * @typedef {object} Tree What the flame graph needs of a profile's tree, or of a comparison's.
 * @property {Names} names
 * @property {TreeNode} root
 * @property {(node: TreeNode) => TreeNode[]} childrenOf left to right
 * @property {(node: TreeNode, marks: Uint8Array) => number} matchedIn the weight of the stacks
 *   through `node` that hold a marked name, at that node or beyond it
 */

/**
 * Sorts siblings and lays them side by side.
 * @param {TreeNode} parent
 * @param {TreeNode[]} children
 * @param {Names} names
 * @param {boolean} byName
 */
export function arrange(parent, children, { texts }, byName) {
  children.sort((a, b) => (byName ? 0 : b.total - a.total) || byText(texts[a.name], texts[b.name]));
  let start = parent.start;
  for (const child of children) {
    child.start = start;
    start += child.total;
  }
  parent.children = children;
  return children;
}

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 */
export function pathTo(tree, node) {
  let path = "";
  for (let at = node; at.parent; at = at.parent) path = tree.names.key(at.name) + path;
  return path;
}

/**
 * The node at `path`, or the deepest one on the way there.
 * @param {Tree} tree
 * @param {string} path
 * @returns {Steps<TreeNode>}
 */
export function* nodeAt(tree, path) {
  let node = tree.root;
  for (const hash of Names.hashesIn(path)) {
    const child = tree.childrenOf(node).find(({ name }) => tree.names.hashes[name] === hash);
    if (!child) break;
    node = child;
    yield;
  }
  return node;
}

/**
 * The outermost frames that match, widest first.
 * @param {Tree} tree
 * @param {Uint8Array} marks
 * @param {number} limit
 * @returns {Steps<TreeNode[]>}
 */
export function* widestMatches(tree, marks, limit) {
  const found = [];
  // No match beneath a node can be wider than its matched weight, so the best bound goes first.
  const open = [{ node: tree.root, bound: 0 }];
  for (let best; found.length < limit && (best = open.pop());) {
    if (marks[best.node.name]) {
      found.push(best.node);
      continue;
    }
    for (const node of tree.childrenOf(best.node)) {
      const bound = tree.matchedIn(node, marks);
      if (bound) open.push({ node, bound });
    }
    open.sort((a, b) => a.bound - b.bound);
    open.splice(0, open.length - 20 * limit);
    yield;
  }
  return found;
}

/** @implements {Tree} */
export class CallTree {
  /**
   * @param {Profile} profile
   * @param {Stacks} stacks
   * @param {Selection} selection
   * @param {{inverted: boolean, byName: boolean, focus: number}} shape `focus` is a name at which
   *   to root the tree, or -1
   */
  constructor(profile, stacks, selection, shape) {
    this.names = profile.names;
    this.siteNames = profile.siteNames;
    this.sites = stacks.sites;
    this.selection = selection;
    this.stages = new Stages();
    this.byName = shape.byName;
    this.step = shape.inverted ? -1 : 1;
    // Groups stand before a stack's outermost frame: last, when inverted.
    const rooted = shape.focus >= 0;
    this.before = shape.inverted || rooted ? [] : selection.levels;
    this.after = shape.inverted ? [...selection.levels].reverse() : [];

    this.firsts = new Int32Array(selection.count);
    this.lengths = new Int32Array(selection.count);
    this.order = new Int32Array(selection.count);
    this.scratch = new Int32Array(selection.count);
    this.slots = new Int32Array(selection.count);
    this.slotOf = new Int32Array(this.names.texts.length).fill(-1);
    this.root = new TreeNode(this.names.root, null);
    for (let entry = 0; entry < selection.count; entry++) this.addEntry(entry, stacks, shape.focus);
  }

  /**
   * @param {number} entry
   * @param {Stacks} stacks
   * @param {number} focus
   */
  addEntry(entry, { starts }, focus) {
    const stack = this.selection.stacks[entry];
    let length = starts[stack + 1] - starts[stack];
    let first = this.step > 0 ? starts[stack] : starts[stack + 1] - 1;
    if (focus >= 0) {
      for (; length && this.siteNames[this.sites[first]] !== focus; length--) first += this.step;
      if (!length) return;
    }
    this.firsts[entry] = first;
    this.lengths[entry] = length;
    this.order[this.root.to++] = entry;
    this.root.total += this.selection.weights[entry];
  }

  /**
   * The name that an entry has in the row after `depth`; -1 past its end.
   * @param {number} entry
   * @param {number} depth
   */
  nameAfter(entry, depth) {
    const frame = depth - this.before.length;
    if (frame < 0) return this.before[depth][this.selection.tasks[entry]];
    const beyond = frame - this.lengths[entry];
    if (beyond < 0) return this.siteNames[this.sites[this.firsts[entry] + frame * this.step]];
    return beyond < this.after.length ? this.after[beyond][this.selection.tasks[entry]] : -1;
  }

  /** @param {TreeNode} node */
  childrenOf(node) {
    if (node.children) return node.children;
    const { order, scratch, slots, slotOf } = this;
    /** @type {TreeNode[]} */
    const children = [];
    for (let i = node.from; i < node.to; i++) {
      const name = this.nameAfter((scratch[i] = order[i]), node.depth);
      slots[i] = -1;
      if (name < 0) continue;
      if (slotOf[name] < 0) slotOf[name] = children.push(new TreeNode(name, node)) - 1;
      const child = children[(slots[i] = slotOf[name])];
      child.total += this.selection.weights[order[i]];
      child.to++;
    }

    let end = node.from;
    for (const child of children) {
      const size = child.to;
      child.from = child.to = end;
      end += size;
      slotOf[child.name] = -1;
    }
    for (let i = node.from; i < node.to; i++) {
      order[slots[i] < 0 ? end++ : children[slots[i]].to++] = scratch[i];
    }
    return arrange(node, children, this.names, this.byName);
  }

  /**
   * By entry: the depth of its last marked name, or 0.
   * @param {Uint8Array} marks
   */
  reachOf(marks) {
    const { before, after, firsts, lengths, sites, siteNames, step } = this;
    const { count, stacks, tasks } = this.selection;
    const reach = new Int32Array(count);
    for (let entry = 0, frames = 0; entry < count; entry++) {
      // Entries that share a stack are neighbours.
      if (!entry || stacks[entry] !== stacks[entry - 1]) {
        frames = lengths[entry];
        while (frames && !marks[siteNames[sites[firsts[entry] + (frames - 1) * step]]]) frames--;
      }
      for (let i = 0; i < before.length; i++) {
        if (marks[before[i][tasks[entry]]]) reach[entry] = i + 1;
      }
      if (frames) reach[entry] = before.length + frames;
      for (let i = 0; i < after.length; i++) {
        if (marks[after[i][tasks[entry]]]) reach[entry] = before.length + lengths[entry] + i + 1;
      }
    }
    return reach;
  }

  /**
   * @param {TreeNode} node
   * @param {Uint8Array} marks
   */
  matchedIn(node, marks) {
    const reach = this.stages.run("reach", [marks], () => this.reachOf(marks));
    const { order } = this;
    const { weights } = this.selection;
    const depth = Math.max(1, node.depth);
    let weight = 0;
    for (let i = node.from; i < node.to; i++) {
      if (reach[order[i]] >= depth) weight += weights[order[i]];
    }
    return weight;
  }

  /**
   * How a node's weight divides among its function's sites, and how much of it is its own.
   * @param {TreeNode} node
   */
  breakDown(node) {
    /** @type {Map<number, number>} */
    const bySite = new Map();
    const frame = node.depth - 1 - this.before.length;
    let self = 0;
    for (let i = node.from; i < node.to && frame >= 0; i++) {
      const entry = this.order[i];
      if (frame >= this.lengths[entry]) continue;
      const site = this.sites[this.firsts[entry] + frame * this.step];
      bySite.set(site, (bySite.get(site) ?? 0) + this.selection.weights[entry]);
      if (frame === this.lengths[entry] - 1) self += this.selection.weights[entry];
    }
    return { bySite, self };
  }
}
