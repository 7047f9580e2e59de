// A page that a server draws afresh at each request (see struct html_live).

import { chip } from "./shell.js";
import { fragmentOf } from "./state.js";

/** @import { LiveInfo } from "./profile.js" */
/** @import { State, Store } from "./state.js" */

/** The parameters of the address that choose the window, and those that choose among its threads. */
const WINDOW_KEYS = ["last", "from", "to"];
export const FILTER_KEYS = ["pid", "comm", "container", "pod", "event", "label"];

/**
 * RFC 3339, to the microsecond.
 * @param {number} time microseconds since 1970
 */
export function timestamp(time) {
  const second = new Date(Math.floor(time / 1e6) * 1000).toISOString().slice(0, 19);
  return time % 1e6 ? `${second}.${String(time % 1e6).padStart(6, "0")}Z` : `${second}Z`;
}

export class Live {
  /**
   * @param {LiveInfo} info
   * @param {Store} store
   */
  constructor(info, store) {
    this.info = info;
    this.store = store;
    /** As the server was asked. The address changes while a span is selected. */
    this.query = location.search;
    store.addressOf = (state) => this.addressOf(state);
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
    return `${location.pathname}${query.size ? "?" : ""}${String(query).replaceAll("%3A", ":")}`;
  }

  /**
   * A selected span ties the address to this page's window, so that a link shows the same samples.
   * @param {State} state
   */
  addressOf({ range, magnify }) {
    return range || magnify ? this.pinnedAddress() : this.address();
  }

  pinnedAddress() {
    const { origin, end } = this.info;
    return this.address(WINDOW_KEYS, { from: timestamp(origin), to: timestamp(end) });
  }

  /** Shows the filters that the server applied. Removing them loads the page again. */
  filterChip() {
    const remove = () => {
      const query = new URLSearchParams(this.query);
      for (const key of FILTER_KEYS) query.delete(key);
      this.query = String(query);
      location.assign(this.addressOf(this.store.state) + fragmentOf(this.store.state));
    };
    return Boolean(this.info.filters) && chip(`Only ${this.info.filters}`, remove);
  }
}
