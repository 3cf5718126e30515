'use strict';

const { recommended } = require('@eslint/js').configs;
const globals = require('globals');

module.exports = [
  recommended,
  {
    languageOptions: { ecmaVersion: 2022, globals: { ...globals.nodeBuiltin, Polyglot: 'readonly' } },
    rules: { eqeqeq: ['error', 'always', { null: 'ignore' }], 'no-var': 'error', 'prefer-const': 'error' },
  },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs', globals: globals.node } },
];
