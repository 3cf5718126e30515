// A package whose interceptor is for another Node must work all the same.
'use strict';

const assert = require('node:assert/strict');
const { cpSync, renameSync } = require('node:fs');
const { dirname, join } = require('node:path');
const { test } = require('node:test');
const { run, scratch } = require('./support.js');

test('the tests of device arrays pass on the Proxy', () => {
  const copy = join(scratch, 'outspan');
  cpSync(dirname(require.resolve('outspan')), copy, { recursive: true });
  renameSync(join(copy, `interceptor-${process.versions.modules}.node`), join(copy, 'interceptor-1.node'));
  const tests = join(__dirname, 'device-arrays.test.js');
  const { status, stdout, stderr } = run(process.execPath, [tests], {
    NODE_PATH: scratch,
    TEST_FALLBACK: '1',
  });
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /pass [1-9]/);
});
