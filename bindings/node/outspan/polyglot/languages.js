// GraalVM's `Polyglot`, for GrOUT's and GrCUDA's languages.
'use strict';

const { writeSync } = require('node:fs');
const { native } = require('../native.js');
const { optionPairs } = require('../options.js');
const { lend } = require('./lending.js');
const { wrap } = require('./objects.js');

/** @type {Set<import('../addon').LanguagesHandle>} */
const unclosed = new Set();

/** A launch that failed unseen must not pass for a success. */
function closeAll() {
  for (const handle of unclosed) {
    try {
      native.closeLanguages(handle);
    } catch (error) {
      process.exitCode ||= 1;
      writeSync(2, `outspan.${error}\n`);
    }
  }
}

/** The program's own listeners come first, so that they can still read arrays. */
function closeLastAtExit() {
  process.off('exit', closeAll).on('exit', closeAll);
}

/**
 * @param {Record<string, unknown>} [options]
 * @returns {import('../outspan').PolyglotContext}
 */
function openPolyglot(options = {}) {
  const handle = native.openLanguages(optionPairs(options));
  unclosed.add(handle);
  closeLastAtExit();
  process.off('beforeExit', closeLastAtExit).on('beforeExit', closeLastAtExit);
  return {
    eval: (/** @type {unknown} */ language, /** @type {unknown} */ text) =>
      language === 'js' && typeof text === 'string'
        ? globalThis.eval(text)
        : wrap(native.evaluate(handle, lend(language), lend(text))),
    close() {
      unclosed.delete(handle);
      native.closeLanguages(handle);
    },
  };
}

/** @type {import('../outspan').PolyglotContext | undefined} */
let shared;

/** @type {import('../outspan').Languages} */
const Polyglot = {
  eval: (/** @type {string} */ language, /** @type {string} */ text) =>
    (shared ??= openPolyglot()).eval(language, text),
};

module.exports = { Polyglot, openPolyglot };
