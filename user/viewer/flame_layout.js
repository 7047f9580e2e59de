// Where the frames of a flame graph go, and drawing them.

import { clamp } from "./dom.js";
import { scopeOf } from "./format.js";
import { CUT } from "./names.js";

/** @import { Palette } from "./palette.js" */
/** @import { Tree, TreeNode } from "./tree.js" */

export const ROW_HEIGHT = 19;
/** Narrower frames are not opened. Neighbouring ones are drawn as one block. */
const NARROWEST = 1;
const NARROWEST_NAME = 20;
/** A name cut to fewer characters than this, with its ellipsis, is only clutter. */
const SHORTEST_NAME = 4;

/**
 * @typedef {object} Box
 * @property {TreeNode} node
 * @property {TreeNode[] | null} merged the narrow siblings that it stands for, `node` among them
 * @property {number} left in pixels
 * @property {number} right
 */

/**
 * The boxes of each row, left to right, when weights `from` to `to` span `width` pixels.
 * @param {Tree} tree
 * @param {{from: number, to: number}} view
 * @param {number} width
 * @returns {Generator<Box[], void, void>}
 */
export function* layOut(tree, { from, to }, width) {
  const scale = width / (to - from);
  /** @type {Box[]} */
  let row = tree.root.total ? [{ node: tree.root, merged: null, left: 0, right: width }] : [];
  while (row.length) {
    yield row;
    /** @type {Box[]} */
    const next = [];
    for (const parent of row) {
      /** @type {Box | null} */
      let last = null;
      for (const node of parent.merged ? [] : tree.childrenOf(parent.node)) {
        const left = Math.max(0, (node.start - from) * scale);
        const right = Math.min(width, (node.start + node.total - from) * scale);
        if (right - left < 1e-9) continue;
        const narrow = node.total * scale < NARROWEST;
        if (narrow && last?.merged) {
          last.merged.push(node);
          last.right = right;
        } else {
          next.push((last = { node, merged: narrow ? [node] : null, left, right }));
        }
      }
    }
    row = next;
  }
}

/**
 * The weights that fill the graph's width.
 * @param {Pick<Scene, "tree" | "zoomed" | "free">} scene
 */
export function viewOf({ tree, zoomed, free }) {
  const [from, to] = free.split("-").map((share) => clamp(Number(share), 0, 1) * tree.root.total);
  return to > from ? { from, to } : { from: zoomed.start, to: zoomed.start + zoomed.total };
}

/**
 * A view as the address has it.
 * @param {{from: number, to: number}} view
 * @param {number} total
 */
export function viewText({ from, to }, total) {
  const digits = 4 + Math.ceil(Math.log10(total / (to - from)));
  return [from, to].map((weight) => (weight / total).toFixed(digits)).join("-");
}

/** @type {Map<string, number>} Each character is measured once. The graph has only one font. */
const characterWidths = new Map();

/**
 * As much of the start of `text` as fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
function prefixWithin(context, text, room) {
  let end = 0;
  for (const character of text) {
    const width = characterWidths.get(character) ?? context.measureText(character).width;
    characterWidths.set(character, width);
    if ((room -= width) < 0) break;
    end += character.length;
  }
  return text.slice(0, end);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
function shorten(context, text, room) {
  if (prefixWithin(context, text, room) === text) return text;
  const scope = scopeOf(text);
  if (scope) {
    const last = `…${text.slice(scope.length)}`;
    const spare = room - context.measureText(last).width;
    if (spare >= 0) return prefixWithin(context, scope, spare) + last;
    if (text[0] !== "[") text = last;
  }
  return prefixWithin(context, text, room) === text
    ? text
    : `${prefixWithin(context, text, room - 10)}…`;
}

/**
 * @typedef {object} Scene
 * @property {Tree} tree
 * @property {TreeNode} zoomed
 * @property {string} free the state's `view`, which overrides the zoomed frame's extent
 * @property {boolean} icicle
 * @property {Uint8Array | null} marks the names that the search found
 * @property {number} chosen the name that the table has selected, or -1
 * @property {Palette} palette
 * @property {(node: TreeNode) => string} colourOf
 * @property {(node: TreeNode) => string} noteOf a figure for the right end of a wide frame
 * @property {boolean} keepColours whether a match keeps its colour, which then carries meaning
 */

/**
 * @param {Scene} scene
 * @param {Box} box
 * @param {(node: TreeNode) => boolean} hidesMatch
 */
function fillOf({ palette, marks, colourOf, keepColours }, { node, merged }, hidesMatch) {
  if (merged) return marks && merged.some(hidesMatch) ? palette.match : palette.line;
  if (!marks) return colourOf(node);
  if (!marks[node.name]) return palette.faded;
  return keepColours ? colourOf(node) : palette.match;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {Box} box
 * @param {number} top
 */
function drawName(context, scene, { node, merged, left, right }, top) {
  const { palette, marks, tree } = scene;
  const middle = top + ROW_HEIGHT / 2;
  const room = right - left - 9;
  const text = merged ? `${merged.length} more` : tree.names.texts[node.name];
  const fitted = shorten(context, text, room);
  if (fitted !== text && (merged || fitted.length < SHORTEST_NAME)) return;
  context.fillStyle = merged || (marks && !marks[node.name]) ? palette.muted : palette.frameText;
  context.fillText(fitted, left + 4, middle);

  const note = !merged && fitted === text && room > 90 && scene.noteOf(node);
  if (note && prefixWithin(context, `${text}    ${note}`, room).endsWith(` ${note}`)) {
    context.globalAlpha *= 0.62;
    context.textAlign = "right";
    context.fillText(note, right - 5, middle);
    context.textAlign = "left";
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {number} top
 * @param {string} colour
 */
export function outline(context, { left, right }, top, colour, thickness = 1) {
  const width = Math.max(0, Math.round(right) - Math.round(left) - 1 - thickness);
  const inset = thickness / 2;
  context.strokeStyle = colour;
  context.lineWidth = thickness;
  context.strokeRect(Math.round(left) + inset, top + inset, width, ROW_HEIGHT - 1 - thickness);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {(node: TreeNode) => boolean} hidesMatch
 * @param {Box[]} row
 * @param {number} top
 */
export function drawRow(context, scene, hidesMatch, row, top) {
  const pixel = 1 / devicePixelRatio;
  for (const box of row) {
    const left = Math.round(box.left / pixel) * pixel;
    const width = Math.round(box.right / pixel) * pixel - left;
    context.globalAlpha = box.node.depth < scene.zoomed.depth ? 0.55 : 1;
    context.fillStyle = fillOf(scene, box, hidesMatch);
    context.fillRect(left, top, Math.max(pixel, width > 2 ? width - 1 : width), ROW_HEIGHT - 1);
    if (!box.merged && width > 2) {
      const { name } = box.node;
      if (name === scene.chosen) outline(context, box, top, scene.palette.text);
      else if (scene.tree.names.kinds[name] === CUT) outline(context, box, top, scene.palette.loss);
    }
    if (width >= NARROWEST_NAME) drawName(context, scene, box, top);
  }
  context.globalAlpha = 1;
}
