// The table of frame names.

import { hashText } from "./format.js";

/** @import { Numbers } from "./payload.js" */

/** By enum frame_name_kind, in user/analysis/frame_names.h. Its later kinds are all groups. */
export const KINDS = ["user", "kernel", "jit", "inlined", "unknown", "cut", "group"];
export const [USER, KERNEL, JIT, INLINED, UNKNOWN, CUT, GROUP] = KINDS.keys();
const KIND_TITLES = ["User", "Kernel", "JIT", "Inlined", "Unknown", "Cut stack", "Group"];

/** A name's style gives its colour in theme.css. It is its kind, or else its language. */
export const STYLES = [...KINDS, "dotnet", "java", "javascript", "php", "python", "ruby"];

const KEY_LENGTH = 6;

export class Names {
  /** By style. A profile names its languages. */
  titles = [...KIND_TITLES];
  /** @type {string[]} */
  texts = [];
  /** @type {number[]} */
  kinds = [];
  /** @type {number[]} */
  hashes = [];
  /** @type {number[]} */
  styles = [];

  /**
   * Reads the page's frame names. Entry `i` becomes name `i + 1`, after the root.
   * @param {string[]} frameNames
   * @param {Numbers} numbers
   */
  constructor(frameNames, numbers) {
    this.root = this.add("all", GROUP);
    for (const text of frameNames) this.add(text, Math.min(numbers.next(), GROUP));
  }

  /**
   * @param {string} text
   * @param {number} kind
   */
  add(text, kind) {
    this.kinds.push(kind);
    this.styles.push(kind);
    this.hashes.push(hashText(kind + text));
    return this.texts.push(text) - 1;
  }

  /**
   * A short word of fixed length that stands for a name in the address.
   * @param {number} name
   */
  key(name) {
    return this.hashes[name].toString(36).padStart(KEY_LENGTH, "0");
  }

  /**
   * The name that `key` stands for, or -1.
   * @param {string} key
   */
  find(key) {
    return this.hashes.indexOf(parseInt(key, 36));
  }

  /**
   * The hashes in a string of keys.
   * @param {string} keys
   */
  static hashesIn(keys) {
    return (keys.match(new RegExp(`.{${KEY_LENGTH}}`, "g")) ?? []).map((key) => parseInt(key, 36));
  }
}
