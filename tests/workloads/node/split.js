// Spends 60, 30 and 10 parts of its CPU time in three functions, for as many milliseconds as told.
"use strict";

function sixty(rounds, sum) {
  for (let i = 0; i < rounds; i++) sum = (Math.imul(sum, 31) + i) | 0;
  return sum;
}

function thirty(rounds, sum) {
  for (let i = 0; i < rounds; i++) sum = (Math.imul(sum, 31) + i) | 0;
  return sum;
}

function ten(rounds, sum) {
  for (let i = 0; i < rounds; i++) sum = (Math.imul(sum, 31) + i) | 0;
  return sum;
}

function round(part, sum) {
  return ten(part, thirty(3 * part, sixty(6 * part, sum)));
}

function main(milliseconds) {
  let sum = 0;
  // Short calls get each function compiled whole, and not from within its loop.
  for (let i = 0; i < 300; i++) sum = round(100, sum);
  while (process.cpuUsage().user < milliseconds * 1000) sum = round(200000 + (sum & 0xffff), sum);
}

main(Number(process.argv[2]));
