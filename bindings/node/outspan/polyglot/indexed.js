// The base class that gives device arrays their brackets: V8's interceptor if it was built for this Node, and
// otherwise a Proxy.
'use strict';

const { existsSync } = require('node:fs');
const { join } = require('node:path');
const { indexOfKey, indexTraps } = require('../indices.js');

const INTERCEPTOR = join(__dirname, '..', `interceptor-${process.versions.modules}.node`);
const MOST_KEYS = 2 ** 24;

/**
 * @template T
 * @param {import('../addon').Accessors<T>} accessors
 * @returns {import('../addon').IndexedBase}
 */
function proxyBase([get, set, remove]) {
  /** @type {WeakMap<object, T>} */
  const proxies = new WeakMap();
  /** @param {object} target */
  const lengthOf = (target) => Reflect.get(target, 'length');
  /** @type {(target: object, key: string | symbol) => boolean} */
  const isElement = (target, key) => {
    const index = indexOfKey(key) ?? -1;
    return index >= 0 && index < lengthOf(target);
  };
  /** @param {object} target */
  const arrayOf = (target) => /** @type {T} */ (proxies.get(target));

  /** @type {ProxyHandler<object>} */
  const traps = {
    ...indexTraps(get, set),
    has: (target, key) => isElement(target, key) || Reflect.has(target, key),
    getOwnPropertyDescriptor: (target, key) =>
      isElement(target, key)
        ? { value: get(arrayOf(target), Number(key)), writable: true, enumerable: true, configurable: true }
        : Reflect.getOwnPropertyDescriptor(target, key),
    ownKeys(target) {
      const length = lengthOf(target);
      if (length > MOST_KEYS)
        throw new RangeError('The array has too many keys to list. Loop over its indices.');
      return [...Array.from({ length }, (_, index) => String(index)), ...Reflect.ownKeys(target)];
    },
    deleteProperty(target, key) {
      if (indexOfKey(key) !== undefined) remove(arrayOf(target), Number(key));
      return Reflect.deleteProperty(target, key);
    },
  };
  return class {
    constructor() {
      const proxy = new Proxy(this, traps);
      proxies.set(this, /** @type {T} */ (proxy));
      return proxy;
    }
  };
}

/**
 * Its instances also inherit from Array.prototype. The subclass gives them a `length`.
 * @template T
 * @param {import('../addon').Accessors<T>} accessors
 */
function defineIndexedBase(accessors) {
  if (!existsSync(INTERCEPTOR)) {
    const Base = proxyBase(accessors);
    Object.setPrototypeOf(Base.prototype, Array.prototype);
    return Base;
  }
  const Base = /** @type {import('../addon').Interceptor} */ (require(INTERCEPTOR)).defineBase(accessors);
  // To V8, -1, 0.5 and 2 ** 32 are names, which the interceptor does not see. They end up here.
  const [get, set] = accessors;
  Object.setPrototypeOf(Base.prototype, new Proxy(Object.create(Array.prototype), indexTraps(get, set)));
  return Base;
}

module.exports = { defineIndexedBase };
