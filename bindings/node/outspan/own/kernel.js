// Kernels and their launches.
'use strict';

const { inspect } = require('node:util');
const { isAnyArrayBuffer, isDataView } = require('node:util').types;
const { ArgumentError } = require('../errors.js');
const { native } = require('../native.js');
const { briefly } = require('../options.js');
const { handleOfArray } = require('./array.js');
const convert = require('./convert.js');
const { bytesOf } = require('./elements.js');

/** @import { KernelHandle, NativeArgument } from '../addon' */

class Explanation {
  /** @param {[pieces: number, reason: string, table: string]} parts */
  constructor([pieces, reason, table]) {
    this.pieces = pieces;
    this.reason = reason;
    this.table = table;
  }

  toString() {
    return this.table;
  }

  [inspect.custom]() {
    return this.table;
  }
}

/**
 * @param {unknown} size
 * @param {string} what
 */
function threeExtents(size, what) {
  const extents = convert.integers(size, what);
  if (extents.length < 1 || extents.length > 3) {
    throw new ArgumentError(`${what} has ${extents.length} dimensions. Give one, two or three.`);
  }
  return [...extents, 1, 1].slice(0, 3);
}

/**
 * @param {unknown} value
 * @param {number} index
 * @returns {NativeArgument}
 */
function nativeArgument(value, index) {
  if (value === null || typeof value === 'number' || typeof value === 'bigint') return value;
  if (typeof value === 'boolean') return Number(value);
  if (isDataView(value)) return bytesOf(value);
  if (isAnyArrayBuffer(value)) return new Uint8Array(value);
  const handle = handleOfArray(value);
  if (handle !== undefined) return handle;
  throw new ArgumentError(
    `Argument ${index + 1} cannot be ${briefly(value)}. Pass a number, a DataView of a struct, or an array of ` +
      'the context: cu.array(values) makes one.',
  );
}

/**
 * @param {KernelHandle} handle
 * @param {string} name
 * @returns {import('../outspan').Kernel}
 */
function newKernel(handle, name) {
  /** @type {import('../outspan').Kernel} */
  const kernel = (grid, block, shared = 0) => {
    const sizes = [
      ...threeExtents(grid, 'The grid'),
      ...threeExtents(block, 'The block'),
      convert.integer(shared, 'The size of shared memory'),
    ];
    /** @param {unknown[]} values */
    const launch = (...values) => native.launch(handle, sizes, values.map(nativeArgument));
    /** @param {unknown[]} values */
    const explain = (...values) => new Explanation(native.explain(handle, sizes, values.map(nativeArgument)));
    return Object.assign(launch, { explain });
  };
  return Object.defineProperty(kernel, 'name', { value: name });
}

module.exports = { newKernel };
