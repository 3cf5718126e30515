// What `outspan node` loads before the program: the global `Polyglot`, and a way for `import` to find the package.
'use strict';

const loader = require('node:module');
const { pathToFileURL } = require('node:url');
const { isMainThread } = require('node:worker_threads');
const { Polyglot } = require('./index.js');

Object.defineProperty(globalThis, 'Polyglot', { value: Polyglot, writable: true, configurable: true });

// Only `require` searches NODE_PATH.
if ('registerHooks' in loader && typeof loader.registerHooks === 'function') {
  loader.registerHooks(require('./resolve.js'));
} else if ('register' in loader && isMainThread) {
  loader.register(pathToFileURL(require.resolve('./resolve.js')));
}
