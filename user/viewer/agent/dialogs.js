// The dialogs that choose a span, a span to compare with, and a format to download.

import { button, byId, fill, make } from "../dom.js";
import { openDialog } from "../shell.js";
import { zoneOffset } from "../ticks.js";
import { describeDatedSpan, routeAddress } from "./routes.js";

/** @import { Controls } from "./controls.js" */

/** @type {[string, string][]} */
const RECENT_SPANS = [
  ["10s", "10 s"],
  ["1m", "1 min"],
  ["5m", "5 min"],
  ["15m", "15 min"],
  ["1h", "1 h"],
  ["6h", "6 h"],
  ["24h", "24 h"],
];

/** @type {[string, string, string][]} Each a name, a title and a use. A comparison has two. */
const FORMATS = [
  ["html", "Page", "this viewer, in one file that works offline"],
  ["svg", "Figure", "an SVG image, for a ticket or a document"],
  ["bdr", "Recording", "everything, for backdraft report and diff"],
  ["pprof", "pprof", "for go tool pprof, Parca and Pyroscope"],
  ["folded", "Folded stacks", "text, for scripts"],
  ["speedscope", "speedscope", "for speedscope"],
  ["trace", "Trace", "for Perfetto"],
  ["perf", "perf.data", "for perf, where the binaries are at hand"],
  ["perf-named", "perf.data with names", "for perf, on any machine"],
];

/** @param {string} id */
const inputOf = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {Controls} controls */
export function openSpanDialog(controls) {
  const [from, to] = [inputOf("span-from"), inputOf("span-to")];
  const span = controls.span();
  /** @param {number} time */
  const local = (time) => new Date((time + zoneOffset(time)) / 1000).toISOString().slice(0, 19);
  if (span) [from.value, to.value] = [local(span.from), local(span.to + 999_999)];

  const recent = RECENT_SPANS.map(([last, title]) =>
    button(title, `Open the last ${title}`, () => controls.open([["last", last]])),
  );
  fill(byId("recent-spans"), ...recent);
  byId("span-zone").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
  byId("span-form").oninput = () => to.setCustomValidity("");
  byId("span-form").onsubmit = (event) => {
    const typed = { from: Date.parse(from.value) * 1000, to: Date.parse(to.value) * 1000 };
    event.preventDefault();
    to.setCustomValidity(typed.to > typed.from ? "" : "The end must come after the start.");
    if (to.reportValidity()) controls.choose(typed, false);
  };
  openDialog("span-dialog");
}

/** @param {Controls} controls */
export function openCompareDialog(controls) {
  const span = controls.span();
  if (!span) return;
  /** @type {[string, number][]} */
  const distances = [
    ["Just before it", span.to - span.from],
    ["An hour earlier", 3600e6],
    ["A day earlier", 86400e6],
    ["A week earlier", 7 * 86400e6],
  ];
  const rows = distances.map(([title, distance]) => {
    const other = { from: span.from - distance, to: span.to - distance };
    const row = button("", "", () => controls.choose(other, true));
    row.disabled = distance < span.to - span.from || !controls.overview.mayHold(other);
    fill(row, make("b", "", title), make("span", "muted", describeDatedSpan(other)));
    return row;
  });
  const dragged = button("", "", () => {
    /** @type {HTMLDialogElement} */ (byId("compare-dialog")).close();
    controls.awaitOtherSpan(true);
  });
  fill(dragged, make("b", "", "Another span"), make("span", "muted", "drag it in the overview"));
  byId("compare-title").textContent = `Compare ${describeDatedSpan(span)} with`;
  fill(byId("compare-choices"), ...rows, dragged);
  openDialog("compare-dialog");
}

/** @param {Controls} controls */
export function openDownloadDialog(controls) {
  const { route, parameters, contents } = controls.onScreen();
  const links = FORMATS.slice(0, route === "diff" ? 2 : undefined).map(([format, title, use]) => {
    const link = make("a", "", make("b", "", title), make("span", "muted", use));
    link.href = routeAddress(route, [...parameters, ["format", format]]);
    link.download = "";
    return link;
  });
  byId("download-contents").textContent = contents;
  fill(byId("download-formats"), ...links);
  openDialog("download-dialog");
}
