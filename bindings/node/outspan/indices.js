// Brackets on objects that are not JavaScript's own arrays.
'use strict';

const { ArgumentError, IndexError } = require('./errors.js');

/** Stands for a key that reads as a number, or came from a missing one, but is no integer. */
const MISTAKEN = NaN;

/**
 * @param {string | symbol} key
 * @returns {number | undefined} undefined for a name
 */
function indexOfKey(key) {
  if (typeof key !== 'string') return undefined;
  const number = Number(key);
  if (Number.isSafeInteger(number)) return String(number) === key ? number : undefined;
  return String(number) === key || key === 'undefined' || key === 'null' ? MISTAKEN : undefined;
}

/**
 * Traps that give integer keys to `get` and `set`, and let no property be added by assignment.
 * @template T
 * @param {(array: T, index: number) => unknown} get
 * @param {(array: T, index: number, value: unknown) => void} set
 * @returns {ProxyHandler<object>}
 */
function indexTraps(get, set) {
  /** @param {string | symbol} key */
  function checkedIndex(key) {
    const index = indexOfKey(key);
    if (Number.isNaN(index)) throw new IndexError(`An index cannot be ${String(key)}. Give an integer.`);
    return index;
  }
  return {
    get(target, key, receiver) {
      const index = checkedIndex(key);
      return index === undefined ? Reflect.get(target, key, receiver) : get(receiver, index);
    },
    set(_target, key, value, receiver) {
      const index = checkedIndex(key);
      if (index === undefined) {
        throw new ArgumentError(`'${String(key)}' of an array cannot be assigned. Assign to its elements.`);
      }
      set(receiver, index, value);
      return true;
    },
  };
}

module.exports = { indexOfKey, indexTraps };
