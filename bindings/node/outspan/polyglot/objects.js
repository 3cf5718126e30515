// Results as JavaScript's own values: namespaces, functions, kernels, devices, streams and maps.
'use strict';

const { inspect } = require('node:util');
const { ArgumentError } = require('../errors.js');
const { native } = require('../native.js');
const { DeviceArray } = require('./device-array.js');
const { addHandleFinder, lendToCall } = require('./lending.js');

/** @import { ObjectHandle, Result } from '../addon' */

/**
 * By each proxy, and by its target.
 * @type {WeakMap<object, ObjectHandle>}
 */
const handles = new WeakMap();
addHandleFinder((object) => handles.get(object));

/** @param {object} object */
const handleOf = (object) => /** @type {ObjectHandle} */ (handles.get(object));

/** @type {(object: object, key: unknown) => key is string} */
const isMember = (object, key) => typeof key === 'string' && native.hasMember(handleOf(object), key);

/** @type {(object: object, name: string) => any} */
const memberOf = (object, name) => wrap(native.member(handleOf(object), name));

/** @type {(object: object, values: unknown[]) => any} */
const call = (object, values) => wrap(native.apply(handleOf(object), lendToCall(values)));

/** @returns {never} */
function refuseChange() {
  throw new ArgumentError("The members of Outspan's objects cannot be changed. Use a variable of your own.");
}

/** @type {ProxyHandler<object>} */
const TRAPS = {
  get: (target, key, receiver) =>
    isMember(target, key) ? memberOf(target, key) : Reflect.get(target, key, receiver),
  has: (target, key) => isMember(target, key) || Reflect.has(target, key),
  ownKeys: (target) => native.members(handleOf(target)),
  getOwnPropertyDescriptor: (target, key) =>
    isMember(target, key)
      ? { get: () => memberOf(target, key), enumerable: true, configurable: true }
      : undefined,
  apply: (target, _receiver, values) => call(target, values),
  construct: call,
  set: refuseChange,
  defineProperty: refuseChange,
  deleteProperty: refuseChange,
  preventExtensions: refuseChange,
};

class PolyglotObject {
  toString() {
    return native.show(handleOf(this));
  }

  /** @returns {unknown} */
  [inspect.custom]() {
    return this.toString();
  }
}

class PolyglotMap extends PolyglotObject {
  get size() {
    return native.members(handleOf(this)).length;
  }

  /** @param {unknown} key */
  has(key) {
    return isMember(this, key);
  }

  /** @param {unknown} key */
  get(key) {
    return isMember(this, key) ? memberOf(this, key) : undefined;
  }

  keys() {
    return native.members(handleOf(this)).values();
  }

  values() {
    return snapshotOf(this).values();
  }

  entries() {
    return snapshotOf(this).entries();
  }

  /** @param {(value: unknown, key: string, map: this) => void} visit */
  forEach(visit) {
    for (const [key, value] of this) visit(value, key, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  [inspect.custom]() {
    return snapshotOf(this);
  }
}

/** @type {(map: PolyglotMap) => Map<string, unknown>} */
const snapshotOf = (map) => new Map(Array.from(map.keys(), (key) => [key, map.get(key)]));

const FUNCTION_PROTOTYPE = Object.create(Function.prototype, {
  toString: { value: PolyglotObject.prototype.toString },
  [inspect.custom]: { value: PolyglotObject.prototype[inspect.custom] },
});

const NEW_TARGET = {
  object: () => new PolyglotObject(),
  map: () => new PolyglotMap(),
  // Only a bound function can be called with `new` and has no property that a Proxy must report.
  function: () => Object.setPrototypeOf(function () {}.bind(null), FUNCTION_PROTOTYPE),
};

/**
 * @param {Result} result
 * @returns {any}
 */
function wrap(result) {
  if (typeof result !== 'object' || result === null) return result;
  if (Array.isArray(result)) return result.map(wrap);
  const kind = native.kind(result);
  if (kind === 'array') return new DeviceArray(result);
  const target = NEW_TARGET[kind]();
  const proxy = new Proxy(target, TRAPS);
  handles.set(target, result).set(proxy, result);
  return proxy;
}

module.exports = { wrap };
