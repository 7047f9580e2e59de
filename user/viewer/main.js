import { openPage } from "./open.js";

await openPage();
