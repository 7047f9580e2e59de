// Opens the embedded data with the page that suits it.

import { Comparison } from "./comparison.js";
import { ComparisonPage } from "./comparison_page.js";
import { byId } from "./dom.js";
import { unpack } from "./payload.js";
import { Profile } from "./profile.js";
import { ProfilePage } from "./profile_page.js";

/** @param {(page: ProfilePage | ComparisonPage) => void} [extend] runs before the first drawing */
export async function openPage(extend) {
  try {
    const { header, numbers } = await unpack(byId("data").textContent ?? "");
    const page = header.before
      ? new ComparisonPage(new Comparison(header, numbers))
      : new ProfilePage(new Profile(header, numbers));
    extend?.(page);
    page.shell.start();
  } catch (error) {
    document.body.className = "loading";
    document.body.ariaBusy = "false";
    byId("status").textContent =
      "This profile cannot be shown. Either the file is cut short or damaged, or the browser " +
      `dates from before 2024. (${error})`;
  }
}
