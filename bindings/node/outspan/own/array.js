// Arrays and their views.
'use strict';

const { inspect } = require('node:util');
const { ArgumentError } = require('../errors.js');
const { indexTraps } = require('../indices.js');
const { native } = require('../native.js');
const { briefly } = require('../options.js');
const convert = require('./convert.js');
const elements = require('./elements.js');

/** @import { ArrayHandle, NativeIndex } from '../addon' */

/** Elements that iteration fetches from the workers at once. */
const READ_AHEAD = 4096;
const FIRST = -(2n ** 63n);
const LAST = 2n ** 63n - 1n;
/** Only this module has it, and the constructor asks for it. */
const KEY = Symbol('key');

/**
 * @param {unknown} index
 * @returns {NativeIndex}
 */
function nativeIndex(index) {
  if (typeof index !== 'object' || index === null || convert.isList(index))
    return [convert.integer(index, 'An index')];
  const { start, stop, step = 1 } = convert.settings(index, ['start', 'stop', 'step']);
  const stride = convert.integer(step, 'A step');
  /** @type {(given: unknown, otherwise: bigint) => number | bigint} */
  const end = (given, otherwise) => (given === undefined ? otherwise : convert.integer(given, 'An index'));
  return [end(start, stride < 0 ? LAST : FIRST), end(stop, stride < 0 ? FIRST : LAST), stride];
}

/** @type {(array: unknown) => ArrayHandle | undefined} */
let findHandle;

class OutspanArray {
  #handle;
  /** The array that this is a view of, which must stay as long as its memory does, to be weighed. */
  #whole;
  #dtype;
  #elementBytes;
  #shape;

  /**
   * @param {symbol} key
   * @param {ArrayHandle} handle
   * @param {OutspanArray} [whole]
   */
  constructor(key, handle, whole) {
    if (key !== KEY) throw new ArgumentError('Only a context makes arrays. Call its zeros, array or load.');
    const [description, elementBytes, ...shape] = native.describe(handle);
    this.#handle = handle;
    this.#whole = whole;
    this.#dtype = elements.nameOfDtype(description);
    this.#elementBytes = elementBytes;
    this.#shape = Object.freeze(shape);
  }

  static {
    findHandle = (array) =>
      typeof array === 'object' && array !== null && #handle in array ? array.#handle : undefined;
  }

  get dtype() {
    return this.#dtype;
  }

  get shape() {
    return this.#shape;
  }

  get length() {
    return this.#shape[0] ?? 0;
  }

  get size() {
    return this.#shape.reduce((product, extent) => product * extent, 1);
  }

  get byteLength() {
    return this.size * this.#elementBytes;
  }

  /** @param {ArrayHandle} handle */
  #viewFrom(handle) {
    return new OutspanArray(KEY, handle, this.#whole ?? this);
  }

  /** @param {unknown[]} indices */
  part(...indices) {
    return this.#viewFrom(native.index(this.#handle, indices.map(nativeIndex)));
  }

  /** @param {unknown[]} indices */
  at(...indices) {
    const part = this.part(...indices);
    return part.shape.length > 0 ? part : part.read()[0];
  }

  /** @type {(start?: unknown, stop?: unknown, step?: unknown) => OutspanArray} */
  subarray(start, stop, step) {
    return this.part({ start, stop, step });
  }

  /** @param {unknown} dtype */
  view(dtype) {
    return this.#viewFrom(native.view(this.#handle, elements.dtypeText(dtype)));
  }

  /** @param {unknown[]} shape */
  reshape(...shape) {
    const extents = convert.integers(shape.length === 1 ? shape[0] : shape, 'An extent');
    return this.#viewFrom(native.reshape(this.#handle, extents));
  }

  /** @param {NodeJS.TypedArray} [target] */
  read(target) {
    const type = elements.typeNamed(this.#dtype);
    const result = target ?? elements.newTypedArray(type, this.size);
    if (elements.typeOfTypedArray(result)?.TypedArray !== type.TypedArray || result.length !== this.size) {
      throw new ArgumentError(
        `The array cannot be read into ${briefly(target)}. Give a ${type.TypedArray.name} of length ${this.size}.`,
      );
    }
    native.read(this.#handle, elements.bytesOf(result));
    return result;
  }

  /** @param {unknown} values */
  write(values) {
    if (values instanceof OutspanArray && values.dtype === this.#dtype) {
      native.assign(this.#handle, values.#handle);
      return this;
    }
    const { shape, numbers } =
      values instanceof OutspanArray
        ? { shape: values.shape, numbers: values.read() }
        : elements.flattened(values);
    if (shape.length === 0) return this.fill(numbers[0]);
    if (shape.length === 1 ? shape[0] !== this.size : String(shape) !== String(this.#shape)) {
      throw new ArgumentError(
        `Values of shape [${shape.join(', ')}] cannot be written to shape [${this.#shape.join(', ')}]. Make them match.`,
      );
    }
    native.write(this.#handle, this.#bytesFor(numbers));
    return this;
  }

  /** @type {(value: unknown, ...range: unknown[]) => this} */
  fill(value, ...range) {
    const part = range.length === 0 ? this : this.subarray(range[0], range[1]);
    native.fill(part.#handle, this.#bytesFor([value]));
    return this;
  }

  /** @param {ArrayLike<unknown>} numbers */
  #bytesFor(numbers) {
    return elements.bytesOf(elements.typedArrayOf(numbers, elements.typeNamed(this.#dtype)));
  }

  copy() {
    return newArray(native.copy(this.#handle));
  }

  /** @param {unknown} path */
  save(path) {
    native.save(this.#handle, convert.path(path));
  }

  free() {
    native.free(this.#handle);
  }

  *[Symbol.iterator]() {
    if (this.#shape.length === 0)
      throw new ArgumentError('An array without dimensions has no rows. Read it with at().');
    for (let position = 0; position < this.length; position++) {
      if (this.#shape.length === 1 && position % READ_AHEAD === 0)
        this.subarray(position, position + READ_AHEAD).read();
      yield this.at(position);
    }
  }

  toString() {
    return `OutspanArray(${this.#dtype}${this.#shape.map((extent) => `[${extent}]`).join('')})`;
  }

  [inspect.custom]() {
    return #handle in this ? this.toString() : 'OutspanArray';
  }
}

// A key that is no member reaches this Proxy, so a[i] works while the arrays stay plain objects.
const brackets = indexTraps(
  (/** @type {OutspanArray} */ array, index) => array.at(index),
  (array, index, value) => void array.part(index).write(value),
);
Object.setPrototypeOf(OutspanArray.prototype, new Proxy({}, brackets));

/** @param {ArrayHandle} handle */
function newArray(handle) {
  return new OutspanArray(KEY, handle);
}

/** @param {unknown} value */
function handleOfArray(value) {
  return findHandle(value);
}

module.exports = { OutspanArray, newArray, handleOfArray };
