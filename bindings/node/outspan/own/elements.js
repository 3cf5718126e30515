// Element types, and JavaScript's values as typed arrays of them.
'use strict';

const { isTypedArray } = require('node:util').types;
const { ArgumentError, CapacityError } = require('../errors.js');
const { briefly } = require('../options.js');
const { isList } = require('./convert.js');

/**
 * @typedef {object} ElementType
 * @property {string} name
 * @property {string} code as in a .npy header, without the byte order
 * @property {{ new (length: number): NodeJS.TypedArray, name: string }} TypedArray
 */

/** @type {ElementType[]} */
const TYPES = [
  { name: 'int8', code: 'i1', TypedArray: Int8Array },
  { name: 'int16', code: 'i2', TypedArray: Int16Array },
  { name: 'int32', code: 'i4', TypedArray: Int32Array },
  { name: 'int64', code: 'i8', TypedArray: BigInt64Array },
  { name: 'uint8', code: 'u1', TypedArray: Uint8Array },
  { name: 'uint16', code: 'u2', TypedArray: Uint16Array },
  { name: 'uint32', code: 'u4', TypedArray: Uint32Array },
  { name: 'uint64', code: 'u8', TypedArray: BigUint64Array },
  { name: 'float32', code: 'f4', TypedArray: Float32Array },
  { name: 'float64', code: 'f8', TypedArray: Float64Array },
  { name: 'bool', code: 'b1', TypedArray: Uint8Array },
];

/** @param {string} description as in a .npy header */
function nameOfDtype(description) {
  return TYPES.find(({ code }) => code === description.slice(1))?.name ?? description;
}

/** @param {string} dtype as `nameOfDtype` gives it */
function typeNamed(dtype) {
  const type = TYPES.find(({ name }) => name === dtype);
  if (type === undefined) {
    throw new ArgumentError(`No typed array holds elements of type ${dtype}. Use the array's view('uint8').`);
  }
  return type;
}

/** @param {unknown} values */
function typeOfTypedArray(values) {
  if (!isTypedArray(values)) return undefined;
  const tag = values[Symbol.toStringTag].replace('Clamped', '');
  return TYPES.find(({ TypedArray }) => TypedArray.name === tag);
}

/** @param {unknown} dtype a name, or the class of a typed array */
function dtypeText(dtype) {
  const text = typeof dtype === 'string' ? dtype : TYPES.find(({ TypedArray }) => TypedArray === dtype)?.name;
  if (text === undefined) {
    throw new ArgumentError(`${briefly(dtype)} is not a dtype. Give one such as 'float32' or Float32Array.`);
  }
  return text;
}

/**
 * @param {ElementType} type
 * @param {number} length
 */
function newTypedArray(type, length) {
  try {
    return new type.TypedArray(length);
  } catch (cause) {
    throw new CapacityError(`No typed array holds ${length} elements here. Use subarrays in turn.`, {
      cause,
    });
  }
}

/** @param {ArrayBufferView} view */
function bytesOf(view) {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/**
 * The shape of a number or of nested lists, and their numbers in C order.
 * @param {unknown} values
 * @returns {{ shape: number[], numbers: ArrayLike<unknown> }}
 */
function flattened(values) {
  if (isTypedArray(values)) return { shape: [values.length], numbers: values };
  /** @type {number[]} */
  const shape = [];
  for (let first = values; isList(first) && shape.length <= 32; first = first[0]) shape.push(first.length);
  /** @type {unknown[]} */
  const numbers = [];
  /** @type {(part: unknown, axis: number) => void} */
  const gather = (part, axis) => {
    if (axis === shape.length ? isList(part) : !isList(part) || part.length !== shape[axis]) {
      throw new ArgumentError('The lists do not make an array. Give all rows the same length.');
    }
    if (isList(part)) for (const item of part) gather(item, axis + 1);
    else numbers.push(part);
  };
  gather(values, 0);
  return { shape, numbers };
}

/**
 * Floats round. Integers must be exact and in range, where a typed array would wrap them.
 * @param {ArrayLike<unknown>} numbers
 * @param {ElementType} type
 */
function typedArrayOf(numbers, type) {
  if (typeOfTypedArray(numbers) === type) return /** @type {NodeJS.TypedArray} */ (numbers);
  const result = newTypedArray(type, numbers.length);
  const isFloat = type.code.startsWith('f');
  const holdsBigInts = !isFloat && type.code.endsWith('8');
  const isBool = type.name === 'bool';
  for (let i = 0; i < numbers.length; i++) {
    const value = numbers[i];
    const isNumber = typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean';
    if (isNumber && (isFloat || Number.isInteger(Number(value)))) {
      result[i] = holdsBigInts ? BigInt(value) : Number(value);
      // Loose equality compares numbers, BigInts and booleans exactly.
      // eslint-disable-next-line eqeqeq
      if (isFloat || (result[i] == value && !(isBool && result[i] > 1))) continue;
    }
    const cure = isFloat ? 'a number' : isBool ? 'true or false' : 'an integer in its range';
    throw new ArgumentError(`An element of type ${type.name} cannot be ${briefly(value)}. Store ${cure}.`);
  }
  return result;
}

module.exports = {
  nameOfDtype,
  typeNamed,
  typeOfTypedArray,
  dtypeText,
  newTypedArray,
  bytesOf,
  flattened,
  typedArrayOf,
};
