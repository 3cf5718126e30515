// Loads the addon, whose functions addon.d.ts declares.
'use strict';

const { makeError } = require('./errors.js');

/** @type {import('./addon').Addon} */
const native = require(`${__dirname}/addon.node`);
native.setErrorMaker(makeError);

module.exports = { native };
