// node --allow-natives-syntax walked.js: sends itself SIGUSR1 from under a frame of each tier.
"use strict";

const kill = process._kill;
const { pid } = process;

function interpreted(signal) {
  new Error(); // V8 makes its tables of positions only when it needs them.
  return kill(pid, signal);
}

function inlined(signal) {
  return interpreted(signal) + 1;
}

function optimized(signal) {
  return inlined(signal) + 1;
}

function baseline(signal) {
  return optimized(signal) + 1;
}

Error.stackTraceLimit = 100;
%NeverOptimizeFunction(interpreted);
%PrepareFunctionForOptimization(inlined);
%PrepareFunctionForOptimization(optimized);
baseline(0);
%CompileBaseline(baseline);
%OptimizeFunctionOnNextCall(optimized);
Promise.resolve(10).then(baseline);
