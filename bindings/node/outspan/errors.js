// The errors. Each message names the cause and the cure.
'use strict';

class OutspanError extends Error {}
class CompileError extends OutspanError {}
class ArgumentError extends OutspanError {}
class KernelError extends OutspanError {}
class CapacityError extends OutspanError {}
class WorkerError extends OutspanError {}
class IndexError extends OutspanError {}

/** By the C API's `outspan_status`. */
const BY_STATUS = [
  OutspanError,
  CompileError,
  ArgumentError,
  KernelError,
  CapacityError,
  WorkerError,
  IndexError,
];

for (const type of BY_STATUS) {
  Object.defineProperty(type.prototype, 'name', { value: type.name, writable: true, configurable: true });
}

/**
 * @param {number} status
 * @param {string} message
 */
function makeError(status, message) {
  const error = new (BY_STATUS[status] ?? OutspanError)(message);
  Error.captureStackTrace(error, makeError);
  return error;
}

module.exports = {
  OutspanError,
  CompileError,
  ArgumentError,
  KernelError,
  CapacityError,
  WorkerError,
  IndexError,
  makeError,
};
