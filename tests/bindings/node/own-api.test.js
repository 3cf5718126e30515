// Outspan's own API.
'use strict';

const assert = require('node:assert/strict');
const { writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { after, test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { INCREMENT, scratch } = require('./support.js');
const outspan = require('outspan');

const { ArgumentError, CapacityError, CompileError, IndexError, KernelError, WorkerError } = outspan;
const cu = outspan.connect({ device_memory: '1MiB', threads: 1, policy: null });
const increment = cu.buildkernel(INCREMENT, 'increment');
after(() => cu.close());

test('a launch on more than the device holds is split, and gives the right result', async () => {
  const n = 1 << 20;
  const values = Int32Array.from({ length: n }, (_, i) => i);
  const array = cu.array(values);
  const launch = increment(n / 256, 256);
  const explanation = launch.explain(array, n);
  assert.ok(explanation.pieces >= 4);
  assert.equal(explanation.reason, '');
  assert.match(`${explanation}`, /increment/);
  const before = cu.stats();
  launch(array, n);
  assert.equal(await cu.sync(), undefined);
  assert.deepEqual(
    array.read(),
    values.map((x) => x + 1),
  );
  assert.equal(cu.stats().pieces - before.pieces, explanation.pieces);
});

test("a module's kernels share its variables with the program", () => {
  const source = '__device__ int sum[2] = {FIRST}; __global__ void add(int n) { sum[1] += sum[0] * n; }';
  const module = cu.buildmodule(source, { options: ['-DFIRST=5'] });
  const sum = module.variable('sum', 'int32');
  module.kernel('add')(1, 1)(2);
  sum[0] = 1;
  module.kernel('add', 'sint32')(1, 1)(3);
  assert.deepEqual(sum.read(), Int32Array.of(1, 13));
  assert.throws(() => module.variable('nope', 'int32'), CompileError);
});

test('every typed array goes in and comes out', () => {
  const small = [
    Int8Array,
    Int16Array,
    Int32Array,
    Uint8Array,
    Uint16Array,
    Uint32Array,
    Float32Array,
    Float64Array,
  ];
  const samples = small.map((type) => type.of(9, -1, 100).subarray(1));
  for (const sample of [
    ...samples,
    BigInt64Array.of(-(2n ** 63n)),
    BigUint64Array.of(2n ** 64n - 1n),
    new Int8Array(0),
  ]) {
    const array = cu.array(sample);
    assert.deepEqual(array.read(), sample);
    assert.equal(array.byteLength, sample.byteLength);
    assert.equal(cu.zeros(1, sample.constructor).dtype, array.dtype);
  }
  const target = new Uint8Array(3);
  cu.array(Buffer.from('ab')).read(target.subarray(1));
  assert.deepEqual(target, Uint8Array.of(0, 97, 98));
  assert.throws(() => cu.zeros(3, 'int8').read(target), ArgumentError);
  assert.throws(() => cu.zeros(2, 'uint8').read(target), ArgumentError);
});

test('values are converted exactly, or refused', () => {
  assert.deepEqual(
    cu.array([1, 2n ** 60n + 1n, true], 'long').read(),
    BigInt64Array.of(1n, 2n ** 60n + 1n, 1n),
  );
  assert.deepEqual(cu.array(cu.array([0.1]), 'float').read(), Float32Array.of(0.1));
  for (const [value, dtype] of [
    [128, 'int8'],
    [-1, 'uint64'],
    [0.5, 'int'],
    [NaN, 'int'],
    [2, 'bool'],
    ['1', 'float'],
    [2n ** 63n, 'long'],
  ]) {
    assert.throws(() => cu.array([value], dtype), ArgumentError);
  }
  assert.throws(() => cu.array([[1, 2], [3]]), /same length/);
  assert.throws(
    () =>
      cu.zeros([2, 3]).write([
        [1, 2],
        [3, 4],
        [5, 6],
      ]),
    /Make them match/,
  );
  assert.throws(() => cu.zeros(1, 'complex64').read(), /view\('uint8'\)/);
});

test('views are live, and copies are not', () => {
  const matrix = cu.array(
    [
      [1, 2, 3],
      [4, 5, 6],
    ],
    'int32',
  );
  const copy = matrix.copy();
  assert.deepEqual(
    [matrix.shape, matrix.length, matrix.size, matrix.at(-1, 0), matrix[0][2]],
    [[2, 3], 2, 6, 4, 3],
  );
  matrix.part({}, 1).fill(0);
  matrix[0][0] = 7;
  increment(1, 3)(matrix[1], 3);
  assert.deepEqual([...matrix.reshape(-1).subarray(undefined, undefined, -1)], [7, 1, 5, 3, 0, 7]);
  matrix[1] = copy[0];
  matrix
    .view('uint32')
    .reshape([6])
    .fill(2 ** 32 - 1, 1, 3);
  assert.deepEqual(
    Array.from(matrix, (row) => [...row]),
    [
      [7, -1, -1],
      [1, 2, 3],
    ],
  );
  assert.deepEqual(copy.read(), Int32Array.of(1, 2, 3, 4, 5, 6));
  assert.throws(() => matrix[2], IndexError);
  assert.throws(() => matrix.at(0.5), ArgumentError);
  assert.equal(`${cu.DeviceArray('float', 2, 3)}`, 'OutspanArray(float32[2][3])');
  matrix[0].free();
  assert.throws(() => matrix.read(), /freed/);
});

test('files are saved and loaded', () => {
  const file = join(scratch, 'values.npy');
  cu.array([[1.5], [2]], Float32Array).save(file);
  const loaded = cu.load(pathToFileURL(file));
  assert.deepEqual([loaded.shape, loaded.read()], [[2, 1], Float32Array.of(1.5, 2)]);
  const raw = join(scratch, 'raw');
  writeFileSync(raw, Int16Array.of(1, 2, 3, 4));
  assert.deepEqual(cu.load(raw, { dtype: 'int16', offset: 2 }).read(), Int16Array.of(2, 3, 4));
  assert.deepEqual(cu.load(raw, { dtype: 'int16', shape: [1, 2] }).shape, [1, 2]);
  assert.throws(() => cu.load(raw, { type: 'int16' }), /'type' is unknown here/);
  assert.throws(() => cu.load(`${file}\0x`), ArgumentError);
});

test('a kernel takes options, headers, structs, BigInts, booleans and null', () => {
  const source = `#include "pair.h"
    __global__ void k(unsigned long *out, Pair pair, unsigned long big, bool flag, float *none, float real) {
      out[0] = pair.a * pair.b + EXTRA; out[1] = big; out[2] = flag + (none == nullptr) + real; }`;
  const kernel = cu.buildkernel(source, 'k', null, {
    options: ['-DEXTRA=1'],
    headers: { 'pair.h': 'struct Pair { int a, b; };' },
  });
  const out = cu.zeros(3, 'uint64');
  kernel([1, 1], 1n)(out, new DataView(Int32Array.of(0, 6, 7).buffer, 4), 2n ** 64n - 1n, true, null, 3);
  assert.deepEqual(out.read(), BigUint64Array.of(43n, 2n ** 64n - 1n, 5n));
});

test('a kernel is bound from PTX', () => {
  const file = join(scratch, 'increment.ptx');
  writeFileSync(
    file,
    outspan.Polyglot.eval('grcuda', 'buildkernel')(INCREMENT, 'increment', 'pointer, sint32').ptx,
  );
  const array = cu.zeros(2, 'int');
  cu.bindkernel(file, 'increment')(1, 1)(array, 2);
  assert.deepEqual([...array], [1, 0]);
});

test('each failure has its class', async () => {
  const array = cu.zeros(4, 'int32');
  assert.throws(() => cu.buildkernel('nonsense', 'k'), CompileError);
  assert.throws(() => outspan.connect({ colour: 'red' }), ArgumentError);
  assert.throws(() => increment(1, 1)(new Int32Array(4), 4), /cu\.array\(values\)/);
  assert.throws(() => increment(1, 1)(array, undefined), ArgumentError);
  assert.throws(() => increment([], 1), ArgumentError);
  assert.throws(() => cu.zeros(-1), ArgumentError);
  assert.throws(() => cu.zeros(2 ** 40, 'int8').read(), CapacityError);
  increment(1, 8)(array, 8);
  await assert.rejects(cu.sync(), KernelError);
  await cu.sync();

  const other = outspan.connect({ recovery: 'off' });
  const { pid } = other.stats().workers[0];
  process.kill(pid, 'SIGSTOP');
  other.buildkernel(INCREMENT, 'increment')(1, 1)(other.zeros(1, 'int32'), 1);
  process.kill(pid, 'SIGKILL');
  await assert.rejects(other.sync(), WorkerError);
});
