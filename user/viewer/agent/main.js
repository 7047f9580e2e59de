// The agent's page: the viewer, under an overview of the history and controls that choose a span.

import { openPage } from "../open.js";
import { Controls } from "./controls.js";

// A copy that was saved to a file has no agent to ask.
await openPage((page) => location.protocol !== "file:" && new Controls(page));
