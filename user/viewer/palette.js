// The canvases' colours. They come from the style sheet, which alone knows light from dark.

import { STYLES } from "./names.js";

/** @import { Names } from "./names.js" */

export class Palette {
  constructor() {
    const style = getComputedStyle(document.documentElement);
    /** @param {string} name */
    const read = (name) => style.getPropertyValue(`--${name}`).trim();
    /** @param {string} name */
    const shades = (name) => [0, 1, 2, 3].map((i) => read(`${name}-${i}`) || read(`${name}-0`));

    this.styles = STYLES.map(shades);
    this.grew = shades("grew");
    this.shrank = shades("shrank");
    this.steady = read("steady");
    this.text = read("text");
    this.muted = read("muted");
    this.line = read("line");
    this.page = read("page");
    this.panel = read("panel");
    this.accent = read("accent");
    this.match = read("match");
    this.faded = read("faded");
    this.loss = read("loss");
    this.load = read("load");
    this.loadPeak = read("load-peak");
    this.states = ["running", "runnable", "blocked"].map(read);
    this.frameText = read("frame-text");
    this.font = read("sans");
  }

  /**
   * Neighbours of one kind differ in shade, and a function keeps its shade everywhere.
   * @param {Names} names
   * @param {number} name
   */
  ofName(names, name) {
    return this.styles[names.styles[name]][(names.hashes[name] >> 8) & 3];
  }
}
