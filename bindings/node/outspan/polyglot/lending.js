// Prepares arguments for the addon. Getters and proxies run here, before it holds the address of any buffer.
'use strict';

const { isTypedArray, isBoxedPrimitive } = require('node:util').types;

/** @import { Lent, ObjectHandle } from '../addon' */

const FOREIGN = Symbol('foreign');
const DEEPEST_LIST = 32;

/** @type {((object: object) => ObjectHandle | undefined)[]} */
const handleFinders = [];
let calls = 0;

/**
 * Lets a kind of object be an argument, without showing its handles to anyone else.
 * @param {(object: object) => ObjectHandle | undefined} finder
 */
function addHandleFinder(finder) {
  handleFinders.push(finder);
}

/**
 * @param {unknown} value
 * @param {unknown[]} [enclosing] the lists that it is in
 * @returns {Lent}
 */
function lend(value, enclosing) {
  if (value === null || (typeof value !== 'object' && typeof value !== 'function')) {
    return /** @type {Lent} */ (value);
  }
  if (Array.isArray(value)) {
    const lists = [...(enclosing ?? []), value];
    if (enclosing?.includes(value) || lists.length > DEEPEST_LIST + 1) return FOREIGN;
    return Array.from(value, (item) => lend(item, lists));
  }
  for (const find of handleFinders) {
    const handle = find(value);
    if (handle !== undefined) return handle;
  }
  if (isTypedArray(value)) return value;
  return isBoxedPrimitive(value) ? lend(value.valueOf()) : FOREIGN;
}

/** @param {unknown[]} values */
function lendToCall(values) {
  const lent = lend(values);
  calls++;
  return lent;
}

/** Changes whenever something may have been freed. */
function callCount() {
  return calls;
}

module.exports = { addHandleFinder, lend, lendToCall, callCount };
