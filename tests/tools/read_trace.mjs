/**
 * read_trace.mjs ENGINE FILE: loads a trace with the importer of Chrome's Performance panel, and
 * prints the call tree that it built for each thread, as JSON.
 */
import { pathToFileURL } from "node:url";

const [engine, file] = process.argv.slice(2);
const { analyzeTrace } = await import(pathToFileURL(`${engine}/analyze-trace.mjs`).href);
const { parsedTrace } = await analyzeTrace(file);

/**
 * @param {{entry: Record<string, unknown>, children: any[]}} node
 * @returns {object} the slice and those within it
 */
function slice({ entry: { name, ts, dur, args }, children }) {
  return { name, ts, dur, args, children: children.map(slice) };
}

const tracks = [];
for (const [pid, { threads }] of parsedTrace.data.Renderer.processes) {
  for (const [tid, { name, tree }] of threads) {
    tracks.push({ pid, tid, name, slices: [...(tree?.roots ?? [])].map(slice) });
  }
}
console.log(JSON.stringify(tracks));
