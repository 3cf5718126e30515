// Contexts: a controller and its workers.
'use strict';

const { ArgumentError } = require('../errors.js');
const { native } = require('../native.js');
const { briefly, entriesOf, optionPairs } = require('../options.js');
const { OutspanArray, newArray } = require('./array.js');
const convert = require('./convert.js');
const { dtypeText, flattened, typeOfTypedArray } = require('./elements.js');
const { newKernel } = require('./kernel.js');

/** @param {unknown} signature */
const signatureText = (signature) =>
  signature == null ? undefined : convert.text(signature, 'The signature');

/** @param {unknown} settings */
function buildSettings(settings) {
  const { options = [], headers = {} } = convert.settings(settings, ['options', 'headers']);
  if (!Array.isArray(options)) {
    throw new ArgumentError(`\`options\` cannot be ${briefly(options)}. Give a list such as ['-DN=4'].`);
  }
  return {
    options: Array.from(options, (option) => convert.text(option, 'An option')),
    headers: entriesOf(headers, '`headers`').flatMap(([file, text]) => [
      file,
      convert.text(text, 'A header'),
    ]),
  };
}

class Module {
  #handle;

  /** @param {import('../addon').ModuleHandle} handle */
  constructor(handle) {
    this.#handle = handle;
  }

  /** @type {(name: unknown, signature?: unknown) => import('../outspan').Kernel} */
  kernel(name, signature) {
    const kernelName = convert.text(name, "The kernel's name");
    return newKernel(native.moduleKernel(this.#handle, kernelName, signatureText(signature)), kernelName);
  }

  /** @type {(name: unknown, dtype: unknown) => OutspanArray} */
  variable(name, dtype) {
    const variableName = convert.text(name, "The variable's name");
    return newArray(native.moduleVariable(this.#handle, variableName, dtypeText(dtype)));
  }
}

class Context {
  #handle;

  /** @param {unknown} options */
  constructor(options) {
    this.#handle = native.connect(optionPairs(options));
  }

  /** @type {(source: unknown, name: unknown, signature?: unknown, settings?: unknown) => import('../outspan').Kernel} */
  buildkernel(source, name, signature, settings = {}) {
    const { options, headers } = buildSettings(settings);
    const kernelName = convert.text(name, "The kernel's name");
    const handle = native.buildkernel(
      this.#handle,
      convert.text(source, 'The source'),
      kernelName,
      signatureText(signature),
      options,
      headers,
    );
    return newKernel(handle, kernelName);
  }

  /** @type {(source: unknown, settings?: unknown) => Module} */
  buildmodule(source, settings = {}) {
    const { options, headers } = buildSettings(settings);
    return new Module(native.buildmodule(this.#handle, convert.text(source, 'The source'), options, headers));
  }

  /** @type {(path: unknown, name: unknown, signature?: unknown) => import('../outspan').Kernel} */
  bindkernel(path, name, signature) {
    const kernelName = convert.text(name, "The kernel's name");
    return newKernel(
      native.bindkernel(this.#handle, convert.path(path), kernelName, signatureText(signature)),
      kernelName,
    );
  }

  /** @type {(shape: unknown, dtype?: unknown) => OutspanArray} */
  zeros(shape, dtype = 'float64') {
    return newArray(native.zeros(this.#handle, dtypeText(dtype), convert.extents(shape)));
  }

  /** @type {(type: unknown, ...shape: unknown[]) => OutspanArray} */
  DeviceArray(type, ...shape) {
    if (shape.length === 0) throw new ArgumentError('A DeviceArray has no size. Give one after the type.');
    return this.zeros(shape, convert.text(type, 'The type'));
  }

  /** @type {(values: unknown, dtype?: unknown) => OutspanArray} */
  array(values, dtype) {
    if (values instanceof OutspanArray) return this.zeros(values.shape, dtype ?? values.dtype).write(values);
    const { shape, numbers } = flattened(values);
    return this.zeros(shape, dtype ?? typeOfTypedArray(values)?.name).write(numbers);
  }

  /** @type {(path: unknown, layout?: unknown) => OutspanArray} */
  load(path, layout = {}) {
    const { dtype, shape, offset = 0 } = convert.settings(layout, ['dtype', 'shape', 'offset']);
    const handle = native.load(
      this.#handle,
      convert.path(path),
      dtype === undefined ? undefined : dtypeText(dtype),
      shape === undefined ? undefined : convert.extents(shape),
      convert.integer(offset, 'The offset', 0),
    );
    return newArray(handle);
  }

  sync() {
    return native.sync(this.#handle);
  }

  close() {
    native.close(this.#handle);
  }

  /** @returns {import('../outspan').Stats} */
  stats() {
    return JSON.parse(native.stats(this.#handle));
  }
}

/** @param {unknown} [options] */
function connect(options = {}) {
  return new Context(options);
}

module.exports = { connect };
