// Searching the names. A regular expression can run for ever, and only a worker can be stopped, so
// one does the matching.

import { INLINED, JIT, KERNEL, USER } from "./names.js";

/** @import { Names } from "./names.js" */

/**
 * @typedef {object} Search
 * @property {Uint8Array} marks by name
 * @property {string} caveat how the query was taken, if not as it was meant
 */

const PATTERN_TIME_LIMIT_MS = 2000;
const OPERATORS = /[\\^$.*+?()[\]{}|]/g;
/** As `report` and folded stacks end a name. */
const KIND_SUFFIX = /_\\?\[([kji])\\?\](\$?)$/;

/** The worker's whole script. It says when it begins, since starting may take long too. */
function matchPatterns() {
  /** @type {string[]} */
  let texts = [];
  onmessage = ({ data }) => {
    texts = data.texts ?? texts;
    postMessage(null);
    postMessage(Uint8Array.from(texts, (text) => data.pattern.test(text)));
  };
}

/** @type {string | undefined} */
let workerAddress;

function startWorker() {
  if (!workerAddress) {
    const url = URL.createObjectURL(
      new Blob([`(${matchPatterns})()`], { type: "text/javascript" }),
    );
    const policy = Reflect.get(window, "trustedTypes")?.createPolicy("search", {
      createScriptURL: () => url,
    });
    workerAddress = policy?.createScriptURL("") ?? url;
  }
  return new Worker(/** @type {string} */ (workerAddress));
}

/**
 * Splits a query into what names must match, and the kind that they must have, if any.
 * @param {string} query
 * @param {Names} names
 */
function parseQuery(query, { texts, kinds }) {
  // A pasted name often brings white space along.
  const trimmed = query.trim();
  const suffix = KIND_SUFFIX.exec(trimmed);
  if (texts.includes(trimmed)) return { text: trimmed };
  if (!suffix) return { text: query };
  // A comparison counts an inlined function as any other.
  const inlined = kinds.includes(INLINED) ? INLINED : USER;
  const kind = { k: KERNEL, j: JIT, i: inlined }[suffix[1]];
  return { text: trimmed.slice(0, suffix.index) + suffix[2], kind };
}

export class Searcher {
  /**
   * @param {Names} names
   * @param {() => void} onAnswer
   */
  constructor(names, onAnswer) {
    this.names = names;
    this.onAnswer = onAnswer;
    this.query = "";
    /** @type {Search | null} While the worker is busy, this is an earlier query's. */
    this.result = null;
    this.busy = false;
    /** @type {Worker | null} */
    this.worker = null;
    this.timer = 0;
  }

  /**
   * Case matters only if the query has a capital.
   * @param {string} query
   */
  ask(query) {
    if (query === this.query) return;
    if (this.busy) this.stop();
    this.query = query;
    if (!query) {
      this.result = null;
      return;
    }
    const { names } = this;
    const { text, kind } = parseQuery(query, names);
    const flags = /(?<!\\)\p{Lu}/u.test(text) ? "" : "i";
    const escaped = text.replace(OPERATORS, "\\$&");
    /** @type {(marks: Uint8Array, caveat?: string) => void} */
    const accept = (marks, caveat = "") => {
      marks[names.root] = 0;
      if (kind !== undefined) names.kinds.forEach((own, name) => own !== kind && (marks[name] = 0));
      this.result = { marks, caveat };
    };
    /** @param {string} [caveat] */
    const verbatim = (caveat) => {
      const pattern = new RegExp(escaped, flags);
      accept(
        Uint8Array.from(names.texts, (name) => Number(pattern.test(name))),
        caveat,
      );
    };

    // A pasted name such as `[unknown]` or `Vec<T>::push(T)` means itself.
    if (escaped === text || names.texts.includes(text)) return verbatim();
    try {
      this.match(new RegExp(text, flags), accept, verbatim);
    } catch {
      verbatim("as plain text");
    }
  }

  /**
   * @param {RegExp} pattern
   * @param {(marks: Uint8Array) => void} accept
   * @param {(caveat: string) => void} giveUp
   */
  match(pattern, accept, giveUp) {
    const texts = this.worker ? null : this.names.texts;
    const worker = (this.worker ??= startWorker());
    /** @param {string} caveat */
    const fail = (caveat) => {
      this.stop();
      giveUp(caveat);
      this.onAnswer();
    };
    worker.onerror = (event) => {
      event.preventDefault();
      fail("as plain text");
    };
    worker.onmessage = ({ data: marks }) => {
      clearTimeout(this.timer);
      if (!marks) {
        const caveat = "as plain text: the pattern is too slow";
        this.timer = setTimeout(() => fail(caveat), PATTERN_TIME_LIMIT_MS);
        return;
      }
      this.busy = false;
      accept(marks);
      this.onAnswer();
    };
    worker.postMessage({ pattern, texts });
    this.busy = true;
  }

  stop() {
    const { worker } = this;
    if (worker) worker.onmessage = worker.onerror = null;
    worker?.terminate();
    clearTimeout(this.timer);
    this.worker = null;
    this.busy = false;
  }
}
