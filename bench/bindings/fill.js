// Fills an array one element at a time, and prints the nanoseconds of processor time that each took:
//   outspan node fill.js COUNT
'use strict';

const ROUNDS = 5;

const count = Number(process.argv[2]);
if (!Number.isSafeInteger(count) || count < 1) {
  console.error('usage: outspan node fill.js COUNT');
  process.exit(2);
}

function bestTime(newArray) {
  // Each kind of array gets a loop of its own, so that what V8 learns about one does not slow the other.
  const loop = `for (let i = 0; i < count; i++) array[i] = i % 1000; // ${newArray}`;
  const fill = new Function('array', 'count', loop);
  let best = Infinity;
  for (let round = 0; round < ROUNDS; round++) {
    const array = newArray();
    const before = process.cpuUsage();
    fill(array, count);
    const { user, system } = process.cpuUsage(before);
    best = Math.min(best, ((user + system) * 1000) / count);
    for (let i = 0; i < count; i++) {
      if (array[i] !== i % 1000) throw new Error(`Element ${i} is ${array[i]}, not ${i % 1000}.`);
    }
  }
  return best;
}

const outspan = bestTime(() => Polyglot.eval('controller', `float[${count}]`));
const peer = bestTime(() => new Float32Array(count));
console.log(JSON.stringify({ outspan, peer }));
