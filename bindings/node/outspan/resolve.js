// A hook for Node's loader, with which `import 'outspan'` finds this package wherever the program is.
'use strict';

const { pathToFileURL } = require('node:url');

const url = pathToFileURL(require.resolve('./index.js')).href;

/** @type {import('node:module').ResolveHook} */
function resolve(specifier, context, nextResolve) {
  return specifier === 'outspan'
    ? { url, format: 'commonjs', shortCircuit: true }
    : nextResolve(specifier, context);
}

module.exports = { resolve };
