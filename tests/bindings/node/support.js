// What the tests share.
'use strict';

const { spawnSync } = require('node:child_process');
const { mkdtempSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');

const scratch = mkdtempSync(join(tmpdir(), 'outspan-node-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));

// No test sees the user's options, token or cache, and every pool is poisoned.
for (const name of ['WORKERS', 'DEVICE_MEMORY', 'HOST_MEMORY', 'POLICY', 'POLYGLOT_OPTIONS', 'TOKEN_FILE']) {
  delete process.env[`OUTSPAN_${name}`];
}
process.env.XDG_CONFIG_HOME = scratch;
process.env.OUTSPAN_CACHE_DIR = process.env.TEST_KERNEL_CACHE ?? join(scratch, 'kernels');
process.env.OUTSPAN_POISON = '1';
process.env.OUTSPAN_DEVICE ??= 'cpu';

const INCREMENT = `__global__ void increment(int *a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] += 1;
}`;
const ENDLESS = '__global__ void endless(volatile int *a) { while (*a == 0) {} }';

/** Runs a command to its end. One that hangs is killed, and has a status of null. */
function run(program, words, variables = {}) {
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined, ...variables };
  return spawnSync(program, words, { env, encoding: 'utf8', timeout: 240_000, killSignal: 'SIGKILL' });
}

let programs = 0;

/** Runs a text under `outspan node`, with the kernels' sources as constants. */
function runScript(text, { flags = [], extension = 'js' } = {}) {
  const file = join(scratch, `program${programs++}.${extension}`);
  const constants = Object.entries({ INCREMENT, ENDLESS }).map(
    ([name, source]) => `const ${name} = \`${source}\`;\n`,
  );
  writeFileSync(file, constants.join('') + text);
  return run('outspan', ['node', ...flags, file]);
}

module.exports = { scratch, INCREMENT, run, runScript };
