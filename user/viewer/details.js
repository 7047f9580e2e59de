// The details of one frame, in the tooltip, and of one function, beside the table.

import { figures, make } from "./dom.js";
import { baseName, byText, formatShare, plural } from "./format.js";
import { neighboursOf, weighPlaces } from "./functions.js";
import { CUT, GROUP } from "./names.js";
import { describeWeight, formatWeight } from "./profile.js";
import { keepingEnd, meter, nameWithSwatch } from "./table.js";

/** @import { InView } from "./functions.js" */
/** @import { EventInfo, Profile } from "./profile.js" */
/** @import { CallTree, TreeNode } from "./tree.js" */

const PLACES_IN_TOOLTIP = 4;
const NEIGHBOURS_LISTED = 100;

/**
 * @param {Profile} profile
 * @param {EventInfo} event
 * @param {CallTree} tree
 * @param {TreeNode} node
 * @param {number} everywhere its function's weight, along all paths
 */
export function describeFrame(profile, event, tree, node, everywhere) {
  const { names, modules } = profile;
  const kind = names.kinds[node.name];
  const { bySite, self } = tree.breakDown(node);
  const places = weighPlaces(profile, bySite);
  const more = places.length - PLACES_IN_TOOLTIP;
  const where = [names.titles[names.styles[node.name]], modules[node.name]]
    .filter(Boolean)
    .join(" · ");
  /** @type {(title: string, weight: number) => string[]} */
  const row = (title, weight) => [
    title,
    formatShare(weight, tree.selection.total),
    describeWeight(event, weight),
  ];
  const { parent } = node;

  return [
    make("h3", "", nameWithSwatch(names, node.name)),
    kind !== GROUP && make("p", "muted", where),
    figures([
      row("Total", node.total),
      tree.step > 0 && kind < CUT && row("Self", self),
      everywhere > node.total && row("All its calls", everywhere),
      Boolean(parent?.parent) && ["Of parent", formatShare(node.total, parent?.total ?? 0), ""],
    ]),
    ...places
      .slice(0, PLACES_IN_TOOLTIP)
      .map(([place, weight]) =>
        make("p", "place", make("span", "", place), make("b", "", formatShare(weight, node.total))),
      ),
    more > 0 && make("p", "muted", `and ${plural(more, "other line")}`),
  ];
}

/**
 * The lists of a function's callers, callees and lines, with their shares of its total.
 * @param {Profile} profile
 * @param {InView} view
 * @param {{name: number, total: number, waiters?: Map<number, number>, choose: (name: number) => void}} subject
 */
export function describeFunction(profile, view, { name, total, waiters, choose }) {
  const { names } = profile;
  const { callers, callees, lines, selfOfLines } = neighboursOf(profile, view, name);
  /** @param {number} weight */
  const share = (weight) =>
    meter(weight / total, formatShare(weight, total), formatWeight(view.event, weight));

  /** @param {Map<number, number>} neighbours */
  const links = (neighbours) =>
    [...neighbours]
      .sort((a, b) => b[1] - a[1] || byText(names.texts[a[0]], names.texts[b[0]]))
      .slice(0, NEIGHBOURS_LISTED)
      .map(([other, weight]) => {
        const link = make("button", "entry", share(weight), nameWithSwatch(names, other));
        link.addEventListener("click", () => choose(other));
        return link;
      });

  const isCut = names.kinds[name] === CUT;
  const selves = new Map(isCut ? [] : weighPlaces(profile, selfOfLines));
  const places = weighPlaces(profile, lines)
    .map(([place, weight]) => ({ place, weight, self: selves.get(place) ?? 0 }))
    .sort((a, b) => b.self - a.self);
  const placeEntries = places.slice(0, NEIGHBOURS_LISTED).map(({ place, weight, self }) => {
    const where = make("span", "name", isCut ? place : keepingEnd(baseName(place)));
    const entry = make("div", "entry", !isCut && share(self), share(weight), where);
    entry.title = place;
    return entry;
  });

  /** @type {(title: string, entries: HTMLElement[], count: number) => HTMLElement} */
  const list = (title, entries, count) =>
    make(
      "section",
      title.split(":")[0].toLowerCase(),
      make("h4", "", title),
      ...entries,
      !count && make("p", "muted", "None"),
      count > entries.length && make("p", "muted", `and ${count - entries.length} more`),
    );
  return make(
    "div",
    "neighbours",
    waiters !== undefined && list("Waiters", links(waiters), waiters.size),
    list("Callers", links(callers), callers.size),
    list("Callees", links(callees), callees.size),
    places.length > 0 && list(isCut ? "Causes" : "Lines: self, total", placeEntries, places.length),
  );
}
