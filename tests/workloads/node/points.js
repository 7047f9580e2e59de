// node --allow-natives-syntax points.js: sleeps at known points, in each tier, and prints V8's own
// stack trace of each as [name, file, line], outermost first.
"use strict";

const vm = require("vm");

const cell = new Int32Array(new SharedArrayBuffer(4));
const traces = [];

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, sites) =>
  sites
    .filter((site) => !site.isAsync() && site.getLineNumber())
    .map((site) => [site.getFunctionName(), site.getScriptNameOrSourceURL(), site.getLineNumber()])
    .reverse();

function stop() {
  return traces.push(new Error().stack), Atomics.wait(cell, 0, 0, 2);
}

function leaf() {
  return stop();
}

class Base {
  constructor() {
    leaf();
  }
}

class Thing extends Base {
  constructor() {
    super();
  }

  get size() {
    return leaf();
  }

  static größe_函数() {
    return leaf();
  }

  #hidden() {
    return leaf();
  }

  method() {
    return this.#hidden();
  }
}

function* generator() {
  yield leaf();
}

function recursive(depth) {
  return depth ? recursive(depth - 1) : leaf();
}

const holder = {};
holder.assigned = function () {
  return leaf();
};

const bound = leaf.bind(null);
const proxy = new Proxy({}, { get: () => leaf() });
const evaluated = eval("(function evaluated() {\n\n  return leaf();\n})\n//# sourceURL=evaluated.js");
const shifted = vm.runInThisContext("(function shifted(f) {\r\n\r\n  return f();\r\n})", {
  filename: "/shifted.js",
  lineOffset: 40,
});

function visit() {
  const thing = new Thing();

  thing.size;
  thing.method();
  Thing.größe_函数();
  generator().next();
  recursive(3);
  holder.assigned();
  bound();
  proxy.anything;
  evaluated();
  shifted(leaf);
  [1].map((item) => item + leaf());
  JSON.stringify({ toJSON: () => leaf() });
  try {
    throw new RangeError();
  } catch {
    leaf();
  }
}

async function later() {
  await null;
  leaf();
}

const functions = [visit, leaf, recursive, evaluated, shifted, holder.assigned];

functions.forEach((each) => %PrepareFunctionForOptimization(each));
visit();
functions.forEach((each) => %CompileBaseline(each));
visit();
if (process.argv[2] === "maglev") {
  %OptimizeMaglevOnNextCall(visit);
  visit();
}
%PrepareFunctionForOptimization(visit);
%OptimizeFunctionOnNextCall(visit);
visit();
later();
setTimeout(function timer() {
  leaf();
  console.log(JSON.stringify(traces));
});
// A frame's line needs its script, which can be read only while the process lives.
setTimeout(() => {}, 500);
