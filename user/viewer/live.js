// A page that a server draws afresh at each request (see struct html_live). Its controls only
// navigate, so the page still makes no request of its own and keeps its view.

import { byId } from "./dom.js";
import { formatClock } from "./format.js";
import { chip } from "./shell.js";
import { fragmentOf } from "./state.js";

/** @import { LiveInfo } from "./profile.js" */
/** @import { State, Store } from "./state.js" */

/** The parameters of the address that choose the window, and those that choose among its threads. */
const WINDOW_KEYS = ["last", "from", "to"];
const FILTER_KEYS = ["pid", "comm", "container", "pod", "event"];

/**
 * RFC 3339, to the microsecond.
 * @param {number} time microseconds since 1970
 */
function timestamp(time) {
  const second = new Date(Math.floor(time / 1e6) * 1000).toISOString().slice(0, 19);
  return `${second}.${String(time % 1e6).padStart(6, "0")}Z`;
}

export class Live {
  /**
   * @param {LiveInfo} info
   * @param {number} duration
   * @param {Store} store
   */
  constructor(info, duration, store) {
    this.info = info;
    this.end = info.origin + duration;
    this.store = store;
    /** As the server was asked. The address changes while a span is selected. */
    this.query = location.search;
    store.addressOf = (state) => this.addressOf(state);
    if (info.choices.length) this.offerReload();
  }

  /**
   * An address without a host stays valid whatever credentials the page was opened with.
   * @param {string[]} dropped parameters to leave out
   * @param {Record<string, string>} added
   */
  address(dropped = [], added = {}) {
    const query = new URLSearchParams(this.query);
    for (const key of dropped) query.delete(key);
    for (const [key, value] of Object.entries(added)) query.set(key, value);
    return `${location.pathname}${query.size ? "?" : ""}${query}`;
  }

  /**
   * A selected span ties the address to this page's window, so that a link shows the same samples.
   * @param {State} state
   */
  addressOf({ range, magnify }) {
    if (!range && !magnify) return this.address();
    return this.address(WINDOW_KEYS, {
      from: timestamp(this.info.origin),
      to: timestamp(this.end),
    });
  }

  /**
   * @param {string} address
   * @param {Partial<State>} changes
   */
  load(address, changes) {
    history.replaceState(null, "", address + fragmentOf({ ...this.store.state, ...changes }));
    location.reload();
  }

  offerReload() {
    const { seconds, choices, origin } = this.info;
    const menu = /** @type {HTMLSelectElement} */ (byId("live-span"));
    if (!seconds) {
      menu.add(new Option(`${formatClock(origin, 1e6)} to ${formatClock(this.end, 1e6)}`, ""));
    }
    for (const choice of [...new Set([...choices, seconds])]
      .filter(Boolean)
      .sort((a, b) => a - b)) {
      const length = choice % 60 ? `${choice} s` : `${choice / 60} min`;
      menu.add(new Option(`Last ${length}`, `${choice}s`));
    }
    menu.value = seconds ? `${seconds}s` : "";

    const reload = () => {
      const address = menu.value ? this.address(WINDOW_KEYS, { last: menu.value }) : this.address();
      this.load(address, { range: "", magnify: "" });
    };
    menu.addEventListener("change", reload);
    byId("live-reload").addEventListener("click", reload);
    byId("live").hidden = false;
  }

  /** Shows the filters that the server applied. Removing them loads the page again. */
  filterChip() {
    const remove = () => {
      const query = new URLSearchParams(this.query);
      for (const key of FILTER_KEYS) query.delete(key);
      this.query = String(query);
      this.load(this.addressOf(this.store.state), {});
    };
    return Boolean(this.info.filters) && chip(`Only ${this.info.filters}`, remove);
  }
}
