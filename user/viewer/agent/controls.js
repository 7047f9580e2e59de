// What the agent's page adds to the viewer. The agent draws each span as a page of its own, so
// choosing one is a navigation, and the browser's history does the rest.

import { byId } from "../dom.js";
import { FILTER_KEYS } from "../live.js";
import { ProfilePage } from "../profile_page.js";
import { fragmentOf } from "../state.js";
import { openCompareDialog, openDownloadDialog, openSpanDialog } from "./dialogs.js";
import { FilterDialog } from "./filter_dialog.js";
import { beyondParameters, filtersOnScreen, shapeOnScreen } from "./on_screen.js";
import { Overview } from "./overview.js";
import {
  describeDatedSpan,
  describeParameters,
  givenFilters,
  givenParameters,
  givenSpan,
  overridden,
  routeAddress,
  spanParameters,
} from "./routes.js";

/** @import { ComparisonPage } from "../comparison_page.js" */
/** @import { Span, State } from "../state.js" */
/** @import { Parameters } from "./routes.js" */

const SPAN_KEYS = ["last", "from", "to"];
const SHAPE_KEYS = ["group-by", "title", "no-inline"];

export class Controls {
  /** @param {ProfilePage | ComparisonPage} page */
  constructor(page) {
    this.shell = page.shell;
    this.store = page.shell.store;
    this.profilePage = page instanceof ProfilePage ? page : null;
    this.awaitsOtherSpan = false;
    this.overview = new Overview(this.shell, this);
    this.filterDialog = new FilterDialog(this);

    if (this.profilePage) this.pinAddress(this.profilePage);
    const isEmpty =
      page instanceof ProfilePage
        ? page.profile.events.every(({ samples }) => !samples)
        : !page.comparison.header.before.samples && !page.comparison.header.after.samples;
    if (isEmpty && givenFilters().length) this.filterDialog.explainEmptiness();
    byId("history").hidden = false;
    this.listen();
  }

  listen() {
    const { shell } = this;
    shell.onRender = () => this.render();
    shell.control("choose-span", "s", () => openSpanDialog(this));
    shell.control("earlier", "[", () => this.step(-1));
    shell.control("later", "]", () => this.step(1));
    shell.control("now", ".", () => {
      const { from, to } = this.span() ?? { from: 0, to: 0 };
      this.open([["last", this.last ?? `${Math.max(1, Math.round((to - from) / 1e6))}s`]]);
    });
    shell.control("compare", "C", () =>
      this.awaitsOtherSpan ? this.awaitOtherSpan(false) : openCompareDialog(this),
    );
    shell.control("download", "D", () => openDownloadDialog(this));
    for (const side of ["before", "after"]) {
      const span = givenSpan(`${side}-`);
      const opener = byId(`open-${side}`);
      opener.hidden = !span;
      if (!span) continue;
      opener.append(describeDatedSpan(span));
      opener.addEventListener("click", () => this.choose(span, false));
    }
    addEventListener("keydown", ({ key }) => key === "Escape" && this.awaitOtherSpan(false));
    addEventListener("pageshow", () => byId("history").classList.remove("leaving"));
  }

  /**
   * Replaces a span such as "the last minute" by its times, so that the address keeps its meaning.
   * @param {ProfilePage} page
   */
  pinAddress({ live, profile }) {
    if (!live || givenSpan()) return;
    const given = givenParameters(SPAN_KEYS);
    if (!given.length && !location.hash) this.store.state.lanes = "time";
    /** What "Now" asks for again. */
    this.last = given.length > 1 ? undefined : given.length ? Object.fromEntries(given).last : "1m";
    // The agent refuses an empty span once its targets have ended.
    if (live.info.hasNoTarget && profile.events.every(({ samples }) => !samples)) return;
    const address = live.pinnedAddress();
    history.replaceState(null, "", address + fragmentOf(this.store.state));
    live.query = location.search;
  }

  render() {
    const span = this.span();
    byId("choose-span").textContent = span && this.profilePage ? describeDatedSpan(span) : "Span";
    byId("compare").hidden = !span;
    this.overview.render();
  }

  /**
   * The span on screen. Of a comparison, that is the later one.
   * @returns {Span | null}
   */
  span() {
    if (!this.profilePage) return givenSpan("after-");
    const { origin, header } = this.profilePage.profile;
    const { range } = this.profilePage.view();
    if (range && range.to > range.from) return { from: origin + range.from, to: origin + range.to };
    const given = givenSpan();
    const own = { from: origin, to: header.live?.end ?? origin };
    if (!given || !header.summed.length) return given ?? own;
    return { from: Math.min(given.from, own.from), to: Math.max(given.to, own.to) };
  }

  /** The parameters that chose this page's samples, or those of its later side. */
  loadedSpan() {
    const own = givenParameters(["after-from", "after-to"]);
    const plain = own.map(([name, value]) => [name.slice("after-".length), value]);
    return overridden(givenParameters(SPAN_KEYS), /** @type {Parameters} */ (plain));
  }

  /** @returns {[string, Span][]} */
  marks() {
    const [before, span] = [givenSpan("before-"), this.span()];
    if (!span) return [];
    if (!before) return [["", span]];
    return [
      ["before", before],
      ["after", span],
    ];
  }

  /**
   * @param {string} route
   * @param {Parameters} parameters
   * @param {Partial<State>} changes to the view, which is otherwise kept
   */
  go(route, parameters, changes) {
    const address =
      routeAddress(route, parameters) + fragmentOf({ ...this.store.state, ...changes });
    const isThisPage = new URL(address, location.href).search === location.search;
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    byId("history").classList.toggle("leaving", !isThisPage);
    location.assign(address);
  }

  /** @param {Parameters} span */
  open(span) {
    const kept = [...givenFilters(), ...givenParameters(SHAPE_KEYS)];
    this.go("", [...span, ...kept], { range: "", magnify: "", zoom: "", lanes: "" });
  }

  /**
   * @param {Span} span
   * @param {boolean} compares with the span on screen, and does not replace it
   */
  choose(span, compares) {
    const own = this.span();
    if (!own || !(compares || this.awaitsOtherSpan)) return this.open(spanParameters(span));
    const [before, after] = span.from < own.from ? [span, own] : [own, span];
    const parameters = [
      ...spanParameters(before, "before-"),
      ...spanParameters(after, "after-"),
      ...(this.profilePage ? filtersOnScreen(this.profilePage) : givenFilters()),
    ];
    this.awaitOtherSpan(false);
    this.go("diff", parameters, { range: "", magnify: "", zoom: "", sort: "", lanes: "" });
  }

  /** @param {number} direction */
  step(direction) {
    const span = this.span();
    if (!span) return;
    const by = direction * (span.to - span.from);
    this.open(spanParameters({ from: span.from + by, to: span.to + by }));
  }

  /** @param {boolean} awaits */
  awaitOtherSpan(awaits) {
    this.awaitsOtherSpan = awaits;
    byId("compare").ariaPressed = String(awaits);
    byId("history").classList.toggle("comparing", awaits);
  }

  /** @param {Parameters} filters in place of all that are given or chosen from the menus */
  refilter(filters) {
    const rest = [...new URLSearchParams(location.search)].filter(
      ([name]) => !FILTER_KEYS.includes(name),
    );
    const lifted = { zoom: "", container: "", pod: "", process: "", thread: "", label: "" };
    this.go(this.profilePage ? "" : "diff", [...rest, ...filters], lifted);
  }

  /** @param {Parameters} filters those of a container and its pod, or none */
  selectContainer(filters) {
    const others = givenFilters().filter(([name]) => name !== "container" && name !== "pod");
    this.refilter([...others, ...filters]);
  }

  /** The request for what is on screen, and its contents in words. */
  onScreen() {
    const page = this.profilePage;
    const filters = page ? filtersOnScreen(page) : givenFilters();
    const only = filters.length ? `, with only ${describeParameters(filters)}` : "";
    const spans = this.marks().map(([, span]) => describeDatedSpan(span));
    const subject = spans.join(", against ") || "This comparison";
    if (!page) {
      const given = [...new URLSearchParams(location.search)].filter(([name]) => name !== "format");
      const parameters = overridden(spans.length > 1 ? [["title", subject + only]] : [], given);
      return { route: "diff", parameters, contents: `${subject}${only}.` };
    }
    const more = beyondParameters(page).join(", and ");
    return {
      route: "snapshot",
      parameters: [...spanParameters(this.marks()[0][1]), ...filters, ...shapeOnScreen(page)],
      contents: `${subject}${only}.${more && ` The file also holds ${more}.`}`,
    };
  }
}
