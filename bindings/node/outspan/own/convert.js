// Turns sizes, texts and paths into what the addon takes, or into an ArgumentError.
'use strict';

const { fileURLToPath } = require('node:url');
const { isTypedArray } = require('node:util').types;
const { ArgumentError } = require('../errors.js');
const { briefly, entriesOf } = require('../options.js');

/** @type {(value: unknown) => value is unknown[] | NodeJS.TypedArray} */
const isList = (value) => Array.isArray(value) || isTypedArray(value);

/**
 * @param {unknown} value
 * @param {string} what
 */
function integer(value, what, lowest = -Infinity) {
  const number = typeof value === 'bigint' ? Number(value) : value;
  /** @param {string} cure */
  const refusal = (cure) => new ArgumentError(`${what} cannot be ${briefly(value)}. Give ${cure}.`);
  if (typeof number !== 'number' || !Number.isInteger(number)) throw refusal('an integer');
  if (number < lowest) throw refusal('one that is not negative');
  if (!Number.isSafeInteger(number)) throw refusal('a smaller one');
  return number + 0; // Not -0, which the addon takes for a real.
}

/**
 * @param {unknown} values one, or a list
 * @param {string} what
 */
function integers(values, what, lowest = -Infinity) {
  /** @type {ArrayLike<unknown>} */
  const list = isList(values) ? values : [values];
  return Array.from(list, (value) => integer(value, what, lowest));
}

/** @param {unknown} shape */
function extents(shape) {
  return integers(shape, "An array's extent", 0);
}

/**
 * @param {unknown} value
 * @param {string} what
 */
function text(value, what) {
  if (typeof value !== 'string')
    throw new ArgumentError(`${what} cannot be ${briefly(value)}. Give a string.`);
  return value;
}

/** @param {unknown} value */
function path(value) {
  return value instanceof URL && value.protocol === 'file:' ? fileURLToPath(value) : text(value, 'A path');
}

/**
 * Refuses a misspelt name, which would otherwise do nothing.
 * @param {unknown} given
 * @param {string[]} known
 */
function settings(given, known) {
  const entries = entriesOf(given, 'The last argument');
  for (const [name] of entries) {
    if (!known.includes(name))
      throw new ArgumentError(`'${name}' is unknown here. Use: ${known.join(', ')}.`);
  }
  return Object.fromEntries(entries);
}

module.exports = { isList, integer, integers, extents, text, path, settings };
