// Numbers as people read them.

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} value */
export const formatCount = (value) => GROUPED.format(value);

/**
 * @param {number} count
 * @param {string} one
 */
export const plural = (count, one, many = `${one}s`) =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

/** @param {number} microseconds */
export function formatTime(microseconds) {
  if (microseconds < 999.5) return microseconds ? `${Math.round(microseconds)} µs` : "0";
  if (microseconds < 999_500) return `${(microseconds / 1e3).toPrecision(3)} ms`;
  if (microseconds < 99_950_000) return `${(microseconds / 1e6).toPrecision(3)} s`;
  const seconds = Math.round(microseconds / 1e6);
  if (seconds < 6000) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const minutes = Math.round(seconds / 60);
  return `${formatCount(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  for (; bytes >= 1024 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit && bytes < 99.95 ? 1 : 0)} ${units[unit]}`;
}

/** @typedef {{name: string, isTime: boolean}} Quantity What amounts are of. Time is nanoseconds. */

/**
 * An amount with its unit.
 * @param {Quantity} quantity
 * @param {number} amount
 */
export function describeAmount({ name, isTime }, amount) {
  if (name === "bytes") return formatBytes(amount);
  return isTime ? formatTime(amount / 1000) : `${formatCount(amount)} ${name}`;
}

/** @param {number} step in microseconds */
const digitsFor = (step) => Math.min(6, Math.max(0, Math.ceil(6 - Math.log10(step) - 1e-9)));

/**
 * An offset into the recording, with enough digits to tell it from one `step` away.
 * @param {number} microseconds
 * @param {number} step
 */
export function formatOffset(microseconds, step) {
  return `${(microseconds / 1e6).toFixed(digitsFor(step))} s`;
}

/**
 * The local time of day, with enough digits to tell it from one `step` away.
 * @param {number} microseconds since 1970
 * @param {number} step
 */
export function formatClock(microseconds, step) {
  const fraction = String(microseconds % 1e6)
    .padStart(6, "0")
    .slice(0, digitsFor(step));
  const clock = new Date(Math.floor(microseconds / 1000)).toTimeString().slice(0, 8);
  return fraction ? `${clock}.${fraction}` : clock;
}

/** @param {number} microseconds since 1970 */
export const formatDay = (microseconds) =>
  new Date(microseconds / 1000).toLocaleDateString("en-US", { month: "short", day: "numeric" });

/** @param {number} milliseconds since 1970 */
export const formatDate = (milliseconds) =>
  new Date(milliseconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/**
 * Never rounds to none or to all: 0% and 100% are exact.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  if (!part || !whole) return "0%";
  const percent = (100 * part) / whole;
  if (Math.abs(percent - 100) < 1e-9) return "100%";
  if (percent < 0.01) return "<0.01%";
  if (percent > 99.9 && percent < 100) return ">99.9%";
  if (percent < 1) return `${percent.toFixed(2)}%`;
  return `${(Math.round((1000 * part) / whole) / 10).toFixed(1)}%`;
}

/**
 * Orders names by their characters, as the command does, whatever the reader's language.
 * @param {string} a
 * @param {string} b
 */
export const byText = (a, b) => (a < b ? -1 : Number(a > b));

/**
 * The namespace, class or binary with which a name begins, if any. Neighbours often share it, so it
 * is what a name loses first where there is too little room.
 * @param {string} name
 */
export const scopeOf = (name) =>
  /^(?:block [\w: ()]+::|[\w:./\\]+(?:::|\\|\.(?=[A-Z(]|\w+ \())|\[.*(?=\+0x))(?!$)/.exec(
    name,
  )?.[0] ?? "";

/** @param {string} path */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/**
 * FNV-1a, to 31 bits.
 * @param {string} text
 */
export function hashText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 1;
}
