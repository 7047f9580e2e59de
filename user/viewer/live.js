// Controls for a page that a server draws afresh at each request (see struct html_live). They
// only navigate, so the page still makes no request of its own and keeps its view.

import { byId } from "./dom.js";
import { fragmentOf } from "./state.js";

/** @import { Store } from "./state.js" */

/**
 * @param {{seconds: number, choices: number[]}} live
 * @param {Store} store
 */
export function offerReload({ seconds, choices }, store) {
  const menu = /** @type {HTMLSelectElement} */ (byId("live-span"));
  for (const choice of [...new Set([...choices, seconds])].sort((a, b) => a - b)) {
    menu.add(new Option(choice % 60 ? `${choice} s` : `${choice / 60} min`, `${choice}s`));
  }
  menu.value = `${seconds}s`;

  const reload = () => {
    const address = new URL(location.href);
    address.searchParams.set("last", menu.value);
    // Offsets into the old window mean nothing in the new one.
    address.hash = fragmentOf({ ...store.state, range: "", magnify: "" });
    history.replaceState(null, "", address);
    location.reload();
  };
  menu.addEventListener("change", reload);
  byId("live-reload").addEventListener("click", reload);
  byId("live").hidden = false;
}
