// What the recording lost, and which stacks are cut: in brief, and in full.

import { figures, make } from "./dom.js";
import { formatCount, formatShare, formatTime, plural } from "./format.js";

/** @import { EventInfo, Loss, Profile, ProfileEvent } from "./profile.js" */

/** By enum loss_kind, in user/profile/profile.h. */
const [OVERWRITTEN, DROPPED, HARDWARE, THROTTLED, METADATA] = [0, 1, 2, 3, 4];

/**
 * @param {Profile} profile
 * @param {ProfileEvent} event
 */
export function lossesOf(profile, event) {
  const index = profile.events.indexOf(event);
  return profile.header.losses.filter((loss) => loss.kind === METADATA || loss.event === index);
}

/**
 * A line for each kind of loss that happened.
 * @param {(kind: number) => number} amountOf
 */
function lossLines(amountOf) {
  /** @type {[number, (amount: number) => string][]} */
  const wordings = [
    [OVERWRITTEN, (count) => `${plural(count, "sample")} overwritten`],
    [DROPPED, (count) => `${plural(count, "sample")} dropped`],
    [HARDWARE, (count) => `${plural(count, "sample")} discarded by hardware`],
    [THROTTLED, (time) => `throttled for ${formatTime(time)}`],
    [METADATA, (count) => `${plural(count, "metadata record")} dropped`],
  ];
  return wordings.filter(([kind]) => amountOf(kind)).map(([kind, say]) => say(amountOf(kind)));
}

/** @param {Loss[]} losses */
export function describeLoss(losses) {
  return lossLines((kind) =>
    losses
      .filter((loss) => loss.kind === kind)
      .reduce((sum, { from, to, count }) => sum + (kind === THROTTLED ? to - from : count), 0),
  );
}

/**
 * The weight of an event's samples by why their stacks were cut. Whole ones come first.
 * @param {Profile} profile
 * @param {ProfileEvent} event
 */
function weighCuts({ stacks, header }, event) {
  const weights = header.cuts.map(() => 0);
  for (let i = 0; i < event.samples; i++) weights[stacks.cuts[event.stacks[i]]] += event.weights[i];
  return { weights, total: weights.reduce((sum, weight) => sum + weight) };
}

/**
 * The words on the button that opens the ledger.
 * @param {Profile} profile
 * @param {ProfileEvent} event
 * @returns {(HTMLElement | false)[]}
 */
export function ledgerInBrief(profile, event) {
  const { overwritten, dropped, hardwareLost, throttled } = event;
  const amounts = [overwritten, dropped, hardwareLost, throttled, profile.header.metadata.dropped];
  const lost = lossLines((kind) => amounts[kind]);
  const { weights, total } = weighCuts(profile, event);
  const cut = total - weights[0];
  // Another tool's stacks come with no ledger, and nothing can be promised of them.
  const kept = event.taken > 0;
  return [
    ...lost.map((line) => make("span", "bad", line)),
    kept && !lost.length && make("span", "good", "nothing lost"),
    cut > 0 &&
      make("span", cut > total / 100 ? "bad" : "", `${formatShare(cut, total)} cut stacks`),
    kept && total > 0 && !cut && make("span", "good", "all stacks whole"),
    !kept && !lost.length && make("span", "", "no ledger"),
  ];
}

/** @type {[string, (event: EventInfo) => string][]} */
const LEDGER_ROWS = [
  ["Taken", (event) => formatCount(event.taken)],
  ["Delivered", (event) => formatCount(event.delivered)],
  ["… of them late", (event) => formatCount(event.late)],
  ["Overwritten before being read", (event) => formatCount(event.overwritten)],
  ["Dropped by both rings", (event) => formatCount(event.dropped)],
  ["Discarded by hardware", (event) => formatCount(event.hardwareLost)],
  ["Throttled by the kernel", (event) => formatTime(event.throttled)],
  ["In this page", (event) => formatCount(event.samples)],
];

/** @param {Profile} profile */
export function ledgerInFull(profile) {
  const { header, events } = profile;
  const { delivered, dropped, resyncs } = header.metadata;
  const cuts = events.map((event) => weighCuts(profile, event));
  const heading = ["", ...events.map(({ name }) => name)];
  return [
    make("h2", "", "Samples"),
    events.some(({ taken }) => taken)
      ? figures([heading, ...LEDGER_ROWS.map(([title, cell]) => [title, ...events.map(cell)])])
      : make("p", "", "This profile has no ledger, so it cannot say whether samples were lost."),
    make("h2", "", "Stacks"),
    figures([
      heading,
      ...header.cuts.map(
        (cause, cut) =>
          (!cut || cuts.some(({ weights }) => weights[cut])) && [
            cut ? `Cut: ${cause}` : "Whole",
            ...cuts.map(({ weights, total }) => formatShare(weights[cut], total)),
          ],
      ),
    ]),
    delivered + dropped > 0 && make("h2", "", "Processes and mappings"),
    delivered + dropped > 0 &&
      figures([
        ["Records delivered", formatCount(delivered)],
        ["Records dropped", formatCount(dropped)],
        ["Address spaces repaired", formatCount(resyncs)],
      ]),
  ];
}
