// Namespaces, functions, maps and contexts of the polyglot languages.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { inspect } = require('node:util');
const { INCREMENT } = require('./support.js');
const { Polyglot, openPolyglot, OutspanError, ArgumentError, KernelError } = require('outspan');

const cu = Polyglot.eval('grcuda', 'CU');

test('functions can be destructured, constructed and applied', () => {
  const { DeviceArray } = cu;
  assert.equal(typeof DeviceArray, 'function');
  assert.equal(new cu.DeviceArray('float', 3).length, 3);
  assert.equal(new (DeviceArray('int'))(2, 4)[1].length, 4);
  assert.equal(DeviceArray.apply(null, ['int', 5]).length, 5);
});

test('objects can be awaited, listed and printed, but not changed', async () => {
  const kernel = cu.buildkernel(INCREMENT, 'increment', 'pointer, sint32');
  for (const object of [cu, kernel, kernel(1, 1), cu.getoptions(), cu.getdevice(0)]) {
    assert.equal(await (async () => object)(), object);
    assert.equal(object.nothing, undefined);
    assert.throws(() => (object.name = 'x'), ArgumentError);
  }
  assert.deepEqual(Object.keys(kernel).sort(), ['launchCount', 'name', 'ptx']);
  assert.deepEqual(['bindall' in cu, 'nothing' in cu, 'bindall\0' in cu], [true, false, false]);
  assert.deepEqual([inspect(cu), `${cu}`], ['Namespace(CU)', 'Namespace(CU)']);
  assert.match(inspect(kernel), /increment/);
  assert.throws(() => cu.BLAS, /not yet supported/);
});

test('a map has brackets and the methods of Map', () => {
  const { properties } = cu.getdevices()[0];
  assert.deepEqual([properties['maxBlockDimX'], properties.get('maxBlockDimX')], [1024, 1024]);
  assert.deepEqual([properties.has('get'), properties.get('get')], [false, undefined]);
  const options = cu.getoptions();
  assert.equal(new Map(options).get('grcuda.ExecutionPolicy'), 'async');
  assert.deepEqual({ ...options }, Object.fromEntries(options.entries()));
  assert.equal(options.size, [...options.values()].length);
  assert.match(inspect(options), /'grcuda.ExecutionPolicy' => 'async'/);
});

test("the language js is Node's own", () => {
  assert.equal(Polyglot.eval('js', 'globalThis'), globalThis);
  assert.throws(() => Polyglot.eval('js', '('), SyntaxError);
  assert.throws(() => Polyglot.eval('fortran', '1'), ArgumentError);
  assert.throws(() => Polyglot.eval('grcuda'), ArgumentError);
});

test('a context takes options, and its close throws the failure that nobody saw', () => {
  assert.throws(() => openPolyglot({ 'grcuda.Nothing': 1 }), ArgumentError);
  const context = openPolyglot({ 'grcuda.DataThreshold': 0.5, 'outspan.threads': 1 });
  const own = context.eval('grcuda', 'CU');
  assert.equal(own.getoptions().get('grcuda.DataThreshold'), '0.5');
  const array = own.DeviceArray('int', 1);
  own.buildkernel(INCREMENT, 'increment', 'pointer, sint32')(1, 32)(array, 32);
  assert.throws(() => context.close(), KernelError);
  context.close();
  assert.throws(() => own.DeviceArray('int', 1), OutspanError);
});

test("an error has its class's name, and the caller in its stack", () => {
  assert.throws(
    () => cu.DeviceArray('half', 1),
    (error) =>
      error instanceof OutspanError && /^ArgumentError: 'half'[^]*objects\.test\.js/.test(error.stack),
  );
});
