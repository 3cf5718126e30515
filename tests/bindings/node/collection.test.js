// The collector frees arrays, also in a loop that never reaches the event loop.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { runScript } = require('./support.js');

const MIB = 1 << 20;
const CU = "const cu = Polyglot.eval('grcuda', 'CU');";

/** By how many bytes the work raises the peak of resident memory. */
function growthOf(setup, work) {
  const { status, stdout, stderr } = runScript(`${setup}
    const before = process.resourceUsage().maxRSS;
    ${work}
    console.log(process.resourceUsage().maxRSS - before);`);
  assert.equal(status, 0, stderr);
  return Number(stdout) * 1024;
}

for (const [api, setup] of [
  ['polyglot', CU],
  ["Outspan's own", "const cu = require('outspan').connect();"],
]) {
  test(`a loop makes more ${api} arrays than a context holds at once`, () => {
    assert.ok(growthOf(setup, "for (let i = 0; i < 55000; i++) cu.DeviceArray('int', 1);") < 200 * MIB);
  });
}

test('a loop fills and drops a gibibyte, of which it keeps only rows for a while', () => {
  const work = `for (let i = 0; i < 128; i++) cu.DeviceArray('double', 1, 1 << 20)[0].copyFrom(values);`;
  assert.ok(growthOf(`${CU} const values = new Float64Array(1 << 20).fill(1);`, work) < 500 * MIB);
});

test('a loop makes a million rows', () => {
  const work = 'for (let i = 0; i < 1e6; i++) matrix[i & 1];';
  assert.ok(growthOf(`${CU} const matrix = cu.DeviceArray('int', 2, 2);`, work) < 150 * MIB);
});

test('an idle program frees an array too, but not while a row of it is kept', () => {
  const { stdout, stderr } = runScript(
    `${CU}
    const { setImmediate: turn } = require('node:timers/promises');
    const mappings = () => require('node:fs').readFileSync('/proc/self/maps', 'latin1').split('\\n');
    const isMapped = (address) => mappings().some((line) => line.startsWith(address.toString(16) + '-'));
    async function collect() {
      for (let i = 0; i < 3; i++) await turn().then(() => gc());
    }
    const kept = { row: null };
    (() => (kept.row = cu.DeviceArray('int', 2, 1 << 20)[0]))();
    kept.row[1] = 7;
    const address = kept.row.pointer;
    collect().then(async () => {
      console.log(kept.row[1], isMapped(address));
      kept.row = null;
      do await collect(); while (isMapped(address));
      console.log('freed');
    });`,
    { flags: ['--expose-gc'] },
  );
  assert.equal(stdout, '7 true\nfreed\n', stderr);
});
