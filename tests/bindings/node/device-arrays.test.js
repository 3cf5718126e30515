// Device arrays as JavaScript sees them. fallback.test.js runs these again on the Proxy.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { inspect, types } = require('node:util');
const { INCREMENT } = require('./support.js');
const { Polyglot, ArgumentError, IndexError } = require('outspan');

const { DeviceArray, buildkernel } = Polyglot.eval('grcuda', 'CU');

test('the brackets are those that this run is meant to test', () => {
  assert.equal(types.isProxy(DeviceArray('int', 1)), process.env.TEST_FALLBACK === '1');
});

test('an array iterates, spreads and converts', () => {
  const array = DeviceArray.map('int', [3, 1, 2]);
  const [first, second] = array;
  assert.deepEqual([first, second, array.length], [3, 1, 3]);
  assert.deepEqual([...array], [3, 1, 2]);
  assert.deepEqual(Array.from(array), [3, 1, 2]);
  assert.deepEqual(new Float32Array(array), Float32Array.of(3, 1, 2));
  assert.deepEqual(Object.entries(array), [
    ['0', 3],
    ['1', 1],
    ['2', 2],
  ]);
  assert.deepEqual([(-1) in array, 2 in array, 3 in array, 'free' in array], [false, true, false, true]);
  const keys = [];
  for (const key in array) keys.push(key);
  assert.deepEqual(keys, ['0', '1', '2']);
  assert.equal(`${array}`, '3,1,2');
  assert.equal(JSON.stringify(DeviceArray('int', 2, 1)), '[[0],[0]]');
});

test("an array has Array's methods, except those that change the length", () => {
  const array = DeviceArray.map('float', [3, 1, 2]);
  assert.ok(array instanceof Array);
  assert.deepEqual(
    array.map((x) => x * 2),
    [6, 2, 4],
  );
  assert.deepEqual(
    array.filter((x) => x > 1),
    [3, 2],
  );
  assert.deepEqual([0].concat(array, array.slice(1)), [0, 3, 1, 2, 1, 2]);
  assert.deepEqual([array.reduce((a, b) => a + b), array.indexOf(2), array.at(-1)], [6, 2, 2]);
  assert.equal(
    array.sort((a, b) => a - b),
    array,
  );
  for (const name of ['push', 'pop', 'shift', 'unshift', 'splice'])
    assert.throws(() => array[name](0), ArgumentError);
  assert.deepEqual([...array], [1, 2, 3]);
  assert.deepEqual([...array.reverse().fill(0.5, 2)], [3, 2, 0.5]);
});

test('no wrong key passes unnoticed', () => {
  const array = DeviceArray('int', 2);
  for (const key of [2, -1, 0.5, NaN, Infinity, 2 ** 32, 1e30, undefined]) {
    assert.throws(() => array[key], IndexError);
    assert.throws(() => (array[key] = 1), IndexError);
  }
  assert.throws(() => (array.name = 'x'), ArgumentError);
  assert.throws(() => delete array[0], ArgumentError);
  assert.throws(() => (array.length = 1));
  for (const value of [undefined, null, {}, [1], NaN, Symbol()])
    assert.throws(() => (array[0] = value), ArgumentError);
  assert.deepEqual([...array], [0, 0]);
});

test('indices reach beyond 32 bits', () => {
  const array = DeviceArray('char', 2 ** 32 + 2);
  const indices = [0, 2 ** 31, 2 ** 32 - 2, 2 ** 32 - 1, 2 ** 32, 2 ** 32 + 1];
  indices.forEach((index, i) => (array[index] = i + 1));
  assert.deepEqual(
    indices.map((index) => array[index]),
    [1, 2, 3, 4, 5, 6],
  );
  assert.throws(() => Object.keys(array), RangeError);
});

test('a long keeps every digit', () => {
  const values = [2 ** 53 - 1, 1 - 2 ** 53, 2n ** 53n, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n)];
  const array = DeviceArray('long', values.length);
  values.forEach((value, i) => (array[i] = value));
  assert.deepEqual([...array], values);
  assert.deepEqual(array.copyTo([]), values);
  for (const value of [2n ** 63n, -(2n ** 63n) - 1n, 2n ** 64n, 2n ** 2000n, 2 ** 63]) {
    assert.throws(() => (array[0] = value), ArgumentError);
  }
});

test('a real keeps its sign and its special values', () => {
  const values = [-0, NaN, -Infinity, 1e300, 5e-324];
  const array = DeviceArray('double', values.length);
  values.forEach((value, i) => (array[i] = value));
  assert.deepEqual([...array], values);
});

test('typed arrays, Buffers and lists are copied in and out', () => {
  const array = DeviceArray('int', 3n);
  assert.equal(array.copyFrom(Float64Array.of(9, 1, 2, 3).subarray(1)), array);
  const wide = new BigInt64Array(3);
  array.copyTo(wide);
  assert.deepEqual(wide, BigInt64Array.of(1n, 2n, 3n));
  array.copyFrom(Buffer.from([7, 200]), 2);
  const list = [0, 0, 0, 'rest'];
  assert.equal(array.copyTo(list), list);
  assert.deepEqual(list, [7, 200, 3, 'rest']);
  assert.throws(() => array.copyTo(new Int8Array(3)), ArgumentError);
  const circle = [];
  circle.push(circle, circle);
  assert.throws(() => array.copyFrom(circle), ArgumentError);
});

test('a row is live, and is not reached through a freed array', () => {
  const matrix = DeviceArray('int', 2, 2);
  const { free } = matrix;
  matrix[1][0] = 5;
  buildkernel(INCREMENT, 'increment', 'pointer, sint32')(1, 2)(matrix[1], 2n);
  assert.deepEqual(
    matrix.map((row) => [...row]),
    [
      [0, 0],
      [6, 1],
    ],
  );
  free();
  assert.throws(() => matrix[1], ArgumentError);
});

test('an array can be awaited, and has no unknown members', async () => {
  const array = DeviceArray('int', 1);
  assert.equal(await (async () => array)(), array);
  assert.equal(array.nothing, undefined);
});

test('an array prints its first elements, or why it cannot', () => {
  const array = DeviceArray.map('float', [1, 2.5]);
  assert.equal(inspect(array), 'DeviceArray(float[2]) [ 1, 2.5 ]');
  assert.equal(
    inspect(DeviceArray('char', 2 ** 36), { maxArrayLength: 2 }),
    'DeviceArray(char[68719476736]) [ 0, 0, ... 68719476734 more ]',
  );
  assert.equal(inspect(DeviceArray('int', 1, 2)), 'DeviceArray(int[1][2]) [ DeviceArray(int[2]) [ 0, 0 ] ]');
  array.free();
  assert.match(inspect(array), /^DeviceArray\(float\[2\]\) <ArgumentError: The array has been freed/);
});
