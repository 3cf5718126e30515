// The arrays of GrOUT and GrCUDA, and their rows.
'use strict';

const { inspect } = require('node:util');
const { ArgumentError, OutspanError } = require('../errors.js');
const { native } = require('../native.js');
const { defineIndexedBase } = require('./indexed.js');
const { addHandleFinder, lend, lendToCall, callCount } = require('./lending.js');

/** @import { ObjectHandle } from '../addon' */

/** @type {import('../addon').IndexedBase} */
const Indexed = defineIndexedBase([
  (/** @type {DeviceArray} */ array, index) => DeviceArray.element(array, index),
  (array, index, value) => native.store(DeviceArray.handle(array), index, lend(value)),
  () => {
    throw new ArgumentError('An element cannot be deleted. Assign to it.');
  },
]);

class DeviceArray extends Indexed {
  #handle;
  /** The array that this is a row of, which must stay as long as its memory does, to be weighed. */
  #whole;
  /**
   * The row that was read last, as `a[i][j]` in a loop reads it again and again. Any call may free the array,
   * so it holds only until the next.
   * @type {{ index: number, calls: number, row: DeviceArray } | undefined}
   */
  #latest;

  /**
   * @param {ObjectHandle} handle
   * @param {DeviceArray} [whole]
   */
  constructor(handle, whole) {
    super(native.address(handle));
    this.#handle = handle;
    this.#whole = whole;
    Object.defineProperty(this, 'length', { value: native.length(handle) });
  }

  /** @param {DeviceArray} array */
  static handle(array) {
    return array.#handle;
  }

  /**
   * @param {DeviceArray} array
   * @param {number} index
   */
  static element(array, index) {
    const latest = array.#latest;
    if (latest?.index === index && latest.calls === callCount()) return latest.row;
    const element = native.element(array.#handle, index);
    if (typeof element !== 'object') return element;
    const row = new DeviceArray(/** @type {ObjectHandle} */ (element), array.#whole ?? array);
    array.#latest = { index, calls: callCount(), row };
    return row;
  }

  static {
    addHandleFinder((object) => (#handle in object ? object.#handle : undefined));
  }

  /**
   * @param {string} name
   * @param {unknown[]} values
   */
  #copy(name, values) {
    const stored = native.invokeOnArray(this.#handle, name, lendToCall(values));
    if (stored === undefined) return this;
    const list = /** @type {unknown[]} */ (values[0]);
    stored.forEach((number, index) => (list[index] = number));
    return list;
  }

  // Methods are bound, as the members of every other object are.
  get copyFrom() {
    return (/** @type {unknown[]} */ ...values) => this.#copy('copyFrom', values);
  }

  get copyTo() {
    return (/** @type {unknown[]} */ ...values) => this.#copy('copyTo', values);
  }

  get free() {
    return (/** @type {unknown[]} */ ...values) => {
      native.invokeOnArray(this.#handle, 'free', lendToCall(values));
      return null;
    };
  }

  get isMemoryFreed() {
    return native.member(this.#handle, 'isMemoryFreed');
  }

  get pointer() {
    return native.member(this.#handle, 'pointer');
  }

  get [Symbol.isConcatSpreadable]() {
    return true;
  }

  toJSON() {
    return Array.prototype.slice.call(this);
  }

  /**
   * Reads only the elements that it shows. Looking at a freed or spoilt array does not throw.
   * @param {number} depth
   * @param {import('node:util').InspectOptionsStylized} options
   */
  [inspect.custom](depth, options) {
    if (!(#handle in this)) return 'DeviceArray';
    const title = native.show(this.#handle);
    if (depth < 0) return options.stylize(`[${title}]`, 'special');
    const length = native.length(this.#handle);
    const count = Math.min(length, options.maxArrayLength ?? length);
    try {
      const first = Array.from({ length: count }, (_, index) => DeviceArray.element(this, index));
      const shown = inspect(first, { ...options, depth });
      if (count === length) return `${title} ${shown}`;
      return `${title} ${shown.replace(/(\s*)\]$/, `${count > 0 ? ', ' : ''}... ${length - count} more$1]`)}`;
    } catch (error) {
      if (!(error instanceof OutspanError)) throw error;
      return `${title} <${error.name}: ${error.message}>`;
    }
  }
}

// Array's own would move elements before they found out that the length is fixed.
for (const name of ['push', 'pop', 'shift', 'unshift', 'splice']) {
  Object.defineProperty(DeviceArray.prototype, name, {
    value() {
      throw new ArgumentError(`An array's length is fixed, so it has no '${name}'. Use Array.from(array).`);
    },
  });
}

module.exports = { DeviceArray };
