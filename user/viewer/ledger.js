// What the recording lost, and which stacks are cut: in brief, and in full.

import { figures, make } from "./dom.js";
import { formatCount, formatShare, formatTime, plural } from "./format.js";

/** @import { EventInfo, Loss, Profile, ProfileEvent, Remark } from "./profile.js" */

/** By enum loss_kind, in user/profile/profile.h. */
const [OVERWRITTEN, DROPPED, HARDWARE, THROTTLED, METADATA] = [0, 1, 2, 3, 4];

/** By enum remark_kind, in user/analysis/remarks.h. */
const [FEW_SAMPLES, LOSS, SEVERE] = [1, 2, 3];

/** @param {Remark} remark */
function sentence({ caption, text }) {
  const phrase = caption ? `${caption}: ${text}` : text;
  return `${phrase[0].toUpperCase()}${phrase.slice(1)}.`;
}

/** @param {EventInfo} event */
export const hasLoss = (event) => event.remarks.some(({ kind }) => kind >= LOSS);

/**
 * The warnings that are shown without opening the ledger.
 * @param {Profile} profile
 * @param {EventInfo} event
 */
export const warningsOf = ({ header }, event) =>
  [...header.remarks, ...event.remarks].filter(({ kind }) => kind === SEVERE).map(sentence);

/** @param {EventInfo} event one without samples */
export function whyEmpty({ name, remarks }) {
  const reasons = remarks.filter(({ kind }) => kind === FEW_SAMPLES || kind === LOSS).map(sentence);
  return [`This profile has no samples of ${name}.`, ...reasons].join(" ");
}

/**
 * @param {Profile} profile
 * @param {ProfileEvent} event
 */
export function lossesOf(profile, event) {
  const index = profile.events.indexOf(event);
  return profile.header.losses.filter((loss) => loss.kind === METADATA || loss.event === index);
}

/** @type {[number, (amount: number) => string][]} */
const LOSS_WORDINGS = [
  [OVERWRITTEN, (count) => `${plural(count, "sample")} overwritten`],
  [DROPPED, (count) => `${plural(count, "sample")} dropped`],
  [HARDWARE, (count) => `${plural(count, "sample")} discarded by hardware`],
  [THROTTLED, (time) => `throttled for ${formatTime(time)}`],
  [METADATA, (count) => `${plural(count, "metadata record")} dropped`],
];

/**
 * A line for each kind of loss that happened.
 * @param {Loss[]} losses
 */
export const describeLoss = (losses) =>
  LOSS_WORDINGS.flatMap(([kind, say]) => {
    const amount = losses
      .filter((loss) => loss.kind === kind)
      .reduce((sum, { from, to, count }) => sum + (kind === THROTTLED ? to - from : count), 0);
    return amount ? [say(amount)] : [];
  });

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
  const { recorded } = profile.header;
  const remarks = [...profile.header.remarks, ...event.remarks].filter(({ brief }) => brief);
  const isClean = remarks.every(({ kind }) => kind < LOSS);
  const { weights, total } = weighCuts(profile, event);
  const cut = total - weights[0];
  return [
    ...remarks.map(({ kind, brief }) => make("span", kind >= LOSS ? "bad" : "", brief)),
    // Another tool's stacks come with no ledger, so their losses are unknown.
    !recorded && make("span", "", "no ledger"),
    recorded && isClean && total > 0 && make("span", "good", "nothing lost"),
    recorded && !total && make("span", "", "no samples"),
    cut > 0 &&
      make("span", cut > total / 100 ? "bad" : "", `${formatShare(cut, total)} cut stacks`),
    recorded && total > 0 && !cut && make("span", isClean ? "good" : "", "all stacks whole"),
  ];
}

/** @type {[string, (event: EventInfo) => string][]} */
const LEDGER_ROWS = [
  ["Taken", (event) => formatCount(event.taken)],
  ["Delivered", (event) => formatCount(event.delivered)],
  ["… of them late", (event) => formatCount(event.late)],
  ["Overwritten before being read", (event) => formatCount(event.overwritten)],
  ["Dropped", (event) => formatCount(event.dropped)],
  ["Discarded by hardware", (event) => formatCount(event.hardwareLost)],
  ["Time without sampling", (event) => formatTime(event.throttled)],
  ["In this page", (event) => formatCount(event.held)],
];

/**
 * What to do about cut stacks and unnamed frames. Events often share a cure.
 * @param {Profile} profile
 */
function curesFor({ header, events }) {
  const cures = events.flatMap(({ quality: { cutCures, filesCure, generatedCure } }) => [
    ...cutCures.map((cure, cut) => cure && `Cut: ${header.cuts[cut]}; ${cure}.`),
    filesCure && `Files without symbols: ${filesCure}.`,
    generatedCure && `Generated code without names: ${generatedCure}.`,
  ]);
  return [...new Set(cures)].filter(Boolean);
}

/** @param {Profile} profile */
export function ledgerInFull(profile) {
  const { header, events } = profile;
  const { delivered, dropped, resyncs } = header.metadata;
  const cuts = events.map((event) => weighCuts(profile, event));
  const heading = ["", ...events.map(({ name }) => name)];
  /** @type {(event: string, remark: Remark) => HTMLElement} */
  const paragraph = (event, remark) =>
    make(
      "p",
      remark.kind >= LOSS ? "bad" : "",
      events.length > 1 && event && make("b", "", `${event} `),
      sentence(remark),
    );
  return [
    ...header.remarks.map((remark) => paragraph("", remark)),
    make("h2", "", "Samples"),
    header.recorded
      ? figures([heading, ...LEDGER_ROWS.map(([title, cell]) => [title, ...events.map(cell)])])
      : make("p", "", "This profile has no ledger, so it cannot say whether samples were lost."),
    ...events.flatMap(({ name, remarks }) => remarks.map((remark) => paragraph(name, remark))),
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
      [
        "Frames named",
        ...events.map(({ quality: q }) => formatShare(q.named, q.named + q.nameless)),
      ],
    ]),
    ...curesFor(profile).map((cure) => make("p", "", cure)),
    delivered + dropped > 0 && make("h2", "", "Processes and mappings"),
    delivered + dropped > 0 &&
      figures([
        ["Records delivered", formatCount(delivered)],
        ["Records dropped", formatCount(dropped)],
        ["Address spaces repaired", formatCount(resyncs)],
      ]),
  ];
}
