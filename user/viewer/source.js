// One function's source, with the shares of its lines, and inlined code under its call. The rules
// are those of user/analysis/annotation.c.

import { button, make } from "./dom.js";
import { baseName, formatShare } from "./format.js";
import { leafOf } from "./functions.js";
import { weighStacks } from "./selection.js";
import { meter } from "./table.js";

/** @import { InView } from "./functions.js" */
/** @import { Profile } from "./profile.js" */

/**
 * @typedef {object} Excerpt As user/command/annotate/excerpts.c writes it.
 * @property {string} file
 * @property {string} remark why it may be the wrong text, or is missing; or empty
 * @property {[number, string][]} lines
 *
 * @typedef {object} SourceLine
 * @property {number} name its function
 * @property {string} file
 * @property {number} line
 * @property {number} self
 * @property {number} total
 * @property {Map<string, SourceLine>} inlined
 */

const CONTEXT_LINES = 5;
const GAP_LINES_MAX = 30;
const SOURCE_ROWS_MAX = 600;
const HOTTEST_LINES = 3;

/** @type {(name: number, file: string, line: number) => SourceLine} */
const blankLine = (name, file, line) => ({
  name,
  file,
  line,
  self: 0,
  total: 0,
  inlined: new Map(),
});

/**
 * A tree whose first level holds the function's own lines.
 * @param {Profile} profile
 * @param {InView} view
 * @param {number} name
 */
function weighLines(profile, view, name) {
  const { siteNames, siteFiles, siteLines, siteInlined } = profile;
  const { starts, sites } = view.stacks;
  const weights = weighStacks(profile, view.selection);
  const root = blankLine(name, "", 0);
  /** @type {Map<SourceLine, SourceLine[]>} Each line's children by site, which is fast. */
  const bySite = new Map();

  /** @type {(call: SourceLine, site: number) => SourceLine} */
  const lineUnder = (call, site) => {
    const known = bySite.get(call) ?? [];
    if (known[site]) return known[site];
    const key = `${siteNames[site]} ${siteFiles[site]} ${siteLines[site]}`;
    const file = profile.header.strings[siteFiles[site]];
    known[site] = call.inlined.get(key) ?? blankLine(siteNames[site], file, siteLines[site]);
    call.inlined.set(key, known[site]);
    bySite.set(call, known);
    return known[site];
  };

  for (let stack = 0; stack < weights.length; stack++) {
    const weight = weights[stack];
    const end = starts[stack + 1];
    let at = end - 1;
    while (weight && at >= starts[stack] && siteNames[sites[at]] !== name) at--;
    if (!weight || at < starts[stack]) continue;
    let line = root;
    root.total += weight;
    do {
      line = lineUnder(line, sites[at++]);
      line.total += weight;
    } while (at < end && siteInlined[sites[at]]);
    if (at - 1 === leafOf(profile, view, stack)) line.self += weight;
  }
  return root;
}

class SourceListing {
  /**
   * @param {Profile} profile
   * @param {number} total the function's
   */
  constructor(profile, total) {
    this.profile = profile;
    this.total = total;
    this.excerpts = new Map(profile.header.excerpts?.map((excerpt) => [excerpt.file, excerpt]));
    /** @type {Map<string, Map<number, string>>} */
    this.texts = new Map();
    /** @type {{line?: SourceLine, draw: () => HTMLElement}[]} */
    this.rows = [];
  }

  /** @param {string} file */
  textsOf(file) {
    const texts = this.texts.get(file) ?? new Map(this.excerpts.get(file)?.lines);
    this.texts.set(file, texts);
    return texts;
  }

  /**
   * @param {string} kind
   * @param {number} depth
   * @param {string} number
   * @param {string} text
   * @param {SourceLine} [line]
   */
  add(kind, depth, number, text, line) {
    const share = (weight = 0) =>
      weight ? meter(weight / this.total, formatShare(weight, this.total), "") : make("span", "");
    const draw = () => {
      const code = make("code", depth ? "inlined" : "", text);
      code.style.setProperty("--depth", String(depth));
      const cells = [share(line?.self), share(line?.total), make("span", "number", number), code];
      return make("div", `source-row ${kind}`, ...cells);
    };
    this.rows.push({ line, draw });
  }

  /**
   * @param {string} file
   * @param {number} first
   * @param {number} end
   */
  addContext(file, first, end) {
    for (let number = first; number < end; number++) {
      const text = this.textsOf(file).get(number);
      if (text !== undefined) this.add("context", 0, String(number), text);
    }
  }

  /**
   * @param {SourceLine} line the first of its function in its file
   * @param {number} depth
   */
  addHeading({ name, file }, depth) {
    const inlined = `${this.profile.names.texts[name]}, inlined from ${baseName(file)}`;
    const remark = this.texts.has(file) ? "" : this.excerpts.get(file)?.remark;
    this.add("heading", depth, "", depth ? inlined : file || "The recording has no lines for it.");
    if (remark) this.add("remark", depth, "", remark);
  }

  /**
   * @param {SourceLine} call
   * @param {number} depth
   */
  addLinesUnder(call, depth) {
    const lines = [...call.inlined.values()].sort(
      (a, b) => a.name - b.name || a.file.localeCompare(b.file) || a.line - b.line,
    );
    lines.forEach((line, i) => {
      const { file, line: number } = line;
      /** @param {SourceLine | undefined} other */
      const apart = (other) =>
        other?.name === line.name && other.file === file ? Math.abs(other.line - number) : Infinity;
      const [before, after] = [apart(lines[i - 1]), apart(lines[i + 1])];
      const lead = before > GAP_LINES_MAX ? CONTEXT_LINES : before - 1;

      if (before === Infinity) this.addHeading(line, depth);
      else if (!depth && before > GAP_LINES_MAX) this.add("heading", 0, "", "…");
      if (!depth && number) this.addContext(file, number - lead, number);
      this.add("sampled", depth, String(number || ""), this.textsOf(file).get(number) ?? "", line);
      this.addLinesUnder(line, depth + 1);
      if (!depth && number && after > GAP_LINES_MAX)
        this.addContext(file, number + 1, number + 1 + CONTEXT_LINES);
    });
  }
}

/**
 * The pane, which opens at the hottest line. A long function shows the rows around that line.
 * @param {Profile} profile
 * @param {InView} view
 * @param {number} name
 */
export function describeSource(profile, view, name) {
  const root = weighLines(profile, view, name);
  const listing = new SourceListing(profile, root.total);
  listing.addLinesUnder(root, 0);
  const { rows } = listing;
  const scroller = make("div", "source-rows");
  scroller.tabIndex = 0;

  /** @param {number} index */
  const goTo = (index) => {
    const first = Math.max(0, Math.min(index - SOURCE_ROWS_MAX / 2, rows.length - SOURCE_ROWS_MAX));
    const drawn = rows.slice(first, first + SOURCE_ROWS_MAX).map(({ draw }) => draw());
    const row = drawn[index - first];
    scroller.replaceChildren(...drawn);
    if (drawn.length < rows.length) {
      const rest = `${rows.length - drawn.length} more rows: see report --annotate`;
      scroller.append(make("p", "muted", rest));
    }
    if (!row) return;
    row.ariaCurrent = "true";
    requestAnimationFrame(() => {
      scroller.scrollTop = row.offsetTop - (scroller.clientHeight - row.offsetHeight) / 2;
    });
  };

  const hottest = rows
    .flatMap(({ line }, index) => (line?.line && line.name === name ? [{ ...line, index }] : []))
    .sort((a, b) => b.total - a.total || b.self - a.self)
    .slice(0, HOTTEST_LINES);
  const links = hottest.map(({ file, line, index }) =>
    button(`${baseName(file)}:${line}`, "Go to this line", () => goTo(index)),
  );
  goTo(hottest[0]?.index ?? 0);
  const titles = [make("span", "", "Self"), make("span", "", "Total")];
  const ranking = make("span", "hottest", links.length > 0 && "Hottest", ...links);
  return make("div", "source", make("div", "source-titles", ...titles, ranking), scroller);
}
