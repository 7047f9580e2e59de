// node deep.js DEPTH: as deep.c, in JavaScript.
import { writeSync } from "node:fs";

// Unlike C, the interpreter often takes a microsecond for a turn of the loop.
const GAP_MIN_MS = 0.004;
const gaps = new Float64Array(1000);

function spin(count) {
  for (let found = 0, last = performance.now(); found < count;) {
    const time = performance.now();

    if (time - last >= GAP_MIN_MS) gaps[found++] = time - last;
    last = time;
  }
  return count;
}

function descend(depth, count) {
  return (depth ? descend(depth - 1, count) : spin(count)) + 1;
}

const depth = Number(process.argv[2]);

for (let i = 0; i < 20000; i++) descend(depth, i % 2000 ? 0 : 10);
for (;;) {
  descend(depth, gaps.length);
  writeSync(1, `${Math.round(gaps.sort()[gaps.length / 2] * 1e6)}\n`);
}
