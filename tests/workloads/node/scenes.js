// node scenes.js SCENE [ARGUMENT]: programs whose true stacks are known.
"use strict";

const fs = require("fs");
const vm = require("vm");
const { Worker } = require("worker_threads");

// Emulated guests give a smaller factor.
const SCALE = Number(process.env.SCALE ?? 1);
const cell = new Int32Array(new SharedArrayBuffer(4));
let sum = 0;

/** Returns a function that tells whether the process has run for so much longer. */
function budget(milliseconds) {
  const end = process.cpuUsage().user + milliseconds * 1000 * SCALE;
  return () => process.cpuUsage().user >= end;
}

function spin(rounds) {
  let value = sum;
  for (let i = 0; i < rounds; i++) value = (Math.imul(value, 31) + i) | 0;
  sum = value;
}

function sixty(part) {
  spin(6 * part);
}

function thirty(part) {
  spin(3 * part);
}

function ten(part) {
  spin(part);
}

function round(part) {
  sixty(part);
  thirty(part);
  ten(part);
}

function split() {
  // Each call is short, so the compilers soon inline all four functions into round().
  for (const isSpent = budget(700); !isSpent();) {
    for (let i = 0; i < 20; i++) round(2000 + (sum & 0x3ff));
  }
}

function busy(milliseconds) {
  for (const isSpent = budget(milliseconds); !isSpent();) spin(200000);
}

function brief() {
  busy(60);
}

function asleep(milliseconds = 300) {
  Atomics.wait(cell, 0, 0, milliseconds);
}

function lines() {
  for (const isSpent = budget(500); !isSpent();) {
    spin(300000 + (sum & 0xfff)); // three quarters
    spin(100000 + (sum & 0xfff)); // one quarter
  }
}

function descend(depth) {
  if (depth) descend(depth - 1);
  else busy(200);
}

function deep(depth) {
  descend(Number(depth));
}

function calledBack() {
  busy(200);
}

function throughCpp() {
  vm.runInNewContext("[0].forEach(function inContext() { call() })", { call: calledBack }, "in.js");
}

function matching() {
  const text = "ab".repeat(5000);
  for (const isSpent = budget(200); !isSpent();) sum += /(a|b)*c/y.test(text);
}

function inWorker() {
  busy(300);
}

function worker() {
  new Worker(__filename, { argv: ["inWorker"] });
}

/** Gets warm, and has a thread that is blocked, before a profiler comes. */
function serve() {
  new Worker(__filename, { argv: ["asleep", 1e6] }).unref();
  split();
  asleep();
  fs.writeSync(1, "ready\n");
  fs.readSync(0, Buffer.alloc(1));
  split();
}

/**
 * Makes, runs and drops one script after another. While script N runs, the thread's name is gN, so
 * the kernel tells which names are right. `disturb` is called with the script's frames on the stack.
 */
function generations(disturb, milliseconds) {
  const optimize = new Function("f", "%OptimizeFunctionOnNextCall(f)");
  const prepare = new Function("f", "%PrepareFunctionForOptimization(f)");
  const isSpent = budget(Number(milliseconds));

  for (let n = 0; !isSpent(); n++) {
    const source = `${"\n".repeat(n % 7)}
      function inner${n}(seed, call) {
        let value = seed;
        for (let i = 0; i < 30000; i++) value = (value * 31 + i) % 1000003;
        return call(outer${n}, inner${n}) + value;
      }
      function outer${n}(seed, call) {
        return inner${n}(seed, call) + 1;
      }
      return outer${n};`;
    const outer = vm.compileFunction(source, [], { filename: `g${n}.js` })();

    process.title = `g${n}`;
    for (let call = 0; call < 12; call++) {
      prepare(outer);
      if (call % 3 === 2) optimize(outer);
      // A seed of another type fails the checks of optimized code.
      outer(call === 7 ? 0.5 : call === 10 ? "1" : call, (...own) => disturb(call, own));
    }
    process.title = "between";
  }
}

function compacting(milliseconds) {
  let litter = [];

  generations((call) => {
    litter.push(Array.from({ length: 300 }, (_, i) => () => i));
    if (call % 6 === 5) {
      litter = litter.filter((_, i) => i % 2);
      globalThis.gc();
    }
    return 0;
  }, milliseconds);
}

function deoptimizing(milliseconds) {
  const deoptimize = new Function("f", "%DeoptimizeFunction(f)");

  generations((call, functions) => {
    if (call % 6 === 5) functions.forEach(deoptimize);
    spin(20000);
    return 0;
  }, milliseconds);
}

const scenes = { split, brief, asleep, lines, deep, throughCpp, matching, worker, inWorker, serve };
const [name, ...parameters] = process.argv.slice(2);

({ ...scenes, compacting, deoptimizing })[name](...parameters);
