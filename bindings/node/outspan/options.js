// Options as the C API takes them.
'use strict';

const { inspect } = require('node:util');
const { ArgumentError } = require('./errors.js');

/**
 * A value in a few words, for a message.
 * @param {unknown} value
 */
function briefly(value) {
  return inspect(value, {
    depth: 0,
    maxArrayLength: 4,
    maxStringLength: 40,
    breakLength: Infinity,
    compact: true,
  });
}

/**
 * @param {unknown} record a plain object or a Map
 * @param {string} what
 * @returns {[string, unknown][]} without those that are null or undefined
 */
function entriesOf(record, what) {
  if (typeof record !== 'object' || record === null || Array.isArray(record)) {
    throw new ArgumentError(`${what} cannot be ${briefly(record)}. Give an object of names and values.`);
  }
  const entries = record instanceof Map ? [...record] : Object.entries(record);
  return entries.filter(([, value]) => value != null).map(([name, value]) => [String(name), value]);
}

/**
 * Names and values alternate in the result.
 * @param {unknown} options
 */
function optionPairs(options) {
  return entriesOf(options, 'The options').flatMap(([name, value]) => [name, String(value)]);
}

module.exports = { briefly, entriesOf, optionPairs };
