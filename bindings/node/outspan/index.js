// Runs unmodified CUDA kernels on data larger than the GPU. outspan.d.ts documents each call.
'use strict';

const {
  OutspanError,
  CompileError,
  ArgumentError,
  KernelError,
  CapacityError,
  WorkerError,
  IndexError,
} = require('./errors.js');
const { native } = require('./native.js');
const { OutspanArray } = require('./own/array.js');
const { connect } = require('./own/context.js');
const { Polyglot, openPolyglot } = require('./polyglot/languages.js');

const version = native.version();

module.exports = {
  version,
  connect,
  OutspanArray,
  Polyglot,
  openPolyglot,
  OutspanError,
  CompileError,
  ArgumentError,
  KernelError,
  CapacityError,
  WorkerError,
  IndexError,
};
