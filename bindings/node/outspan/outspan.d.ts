/** Runs unmodified CUDA kernels on data larger than the GPU. */

export const version: string;

/** The base of all of Outspan's errors. Each message names the cause and the cure. */
export class OutspanError extends Error {}
/** The source does not compile, has no such kernel, or uses what Outspan cannot run. */
export class CompileError extends OutspanError {}
/** The call itself is wrong, and did nothing. */
export class ArgumentError extends OutspanError {}
/** A launch left an array, failed an assertion or trapped. */
export class KernelError extends OutspanError {}
/** Something does not fit a device, host memory or a disk. */
export class CapacityError extends OutspanError {}
/** A worker is unreachable, refuses the token or is lost. */
export class WorkerError extends OutspanError {}
/** An index on the host is outside its array. */
export class IndexError extends OutspanError {}

export type TypedArray =
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint8ClampedArray
  | Uint16Array
  | Uint32Array
  | BigUint64Array
  | Float32Array
  | Float64Array;
export type Integer = number | bigint;
export type Sizes = Integer | readonly Integer[];
export type Path = string | URL;
/** A name as in NumPy or C, such as 'float32' or 'unsigned char', or the class of a typed array. */
export type Dtype = string | (new (length: number) => TypedArray);
export type Scalar = number | bigint | boolean;
export type Values = Scalar | TypedArray | readonly Values[];
/** As in Python: a negative position counts from the end, and `{}` is the whole axis. */
export type Index = Integer | { start?: Integer; stop?: Integer; step?: Integer };

/** One that is missing, null or undefined is read from the variable OUTSPAN_<NAME>. */
export interface Options {
  /** A count of local workers, or their addresses as "host:port". */
  workers?: number | string | readonly string[] | null;
  device?: 'auto' | 'cpu' | 'cuda' | null;
  /** Bytes, or a text such as "512MiB". */
  device_memory?: Integer | string | null;
  host_memory?: Integer | string | null;
  spill_dir?: string | null;
  trace?: string | null;
  progress?: boolean | null;
  threads?: number | null;
  policy?: string | null;
  token_file?: string | null;
  recovery?: 'auto' | 'on' | 'off' | null;
  worker_timeout?: number | null;
  checkpoint_interval?: number | null;
  [other: string]: unknown;
}

/** Starts or calls workers, and returns their context. */
export function connect(options?: Options): Context;

export interface Context {
  /**
   * Compiles CUDA C++. `name` may be plain, `ns::k` or `k<float, 4>`. A signature such as "pointer, sint32" is
   * only checked. `options` go to NVRTC, and `headers` maps the names in `#include` to their text.
   */
  buildkernel(
    source: string,
    name: string,
    signature?: string | null,
    settings?: { options?: readonly string[]; headers?: Record<string, string> },
  ): Kernel;
  /** Compiles CUDA C++ whose kernels share their variables, with each other and with the program. */
  buildmodule(
    source: string,
    settings?: { options?: readonly string[]; headers?: Record<string, string> },
  ): Module;
  /** Loads a kernel from a file of PTX, or from a cubin or a fatbin, which need a GPU and run whole. */
  bindkernel(path: Path, name: string, signature?: string | null): Kernel;
  /** Takes constant time at any size. The default type is float64. */
  zeros(shape: Sizes, dtype?: Dtype): OutspanArray;
  /** `zeros` with the name of a C type, as in GrCUDA. */
  DeviceArray(type: string, ...shape: Integer[]): OutspanArray;
  /** A copy. Unless `dtype` is given, a typed array keeps its type, and lists become float64. */
  array(values: Values | OutspanArray, dtype?: Dtype): OutspanArray;
  /** A .npy file, or a raw one when `dtype` is given. It is read when needed, and never modified. */
  load(path: Path, layout?: { dtype?: Dtype; shape?: Sizes; offset?: Integer }): OutspanArray;
  /** Waits for all launches while the event loop runs. It rejects with the earliest failure not yet seen. */
  sync(): Promise<void>;
  /** Waits, but gives up on work that stalls for three seconds, and ends the context. It throws as `sync` rejects. */
  close(): void;
  /** Waits for all launches, and returns counts from the context's start. */
  stats(): Stats;
}

/** An array in a context, or a live view of one. Only the bytes asked for move. */
export class OutspanArray {
  private constructor();
  /** `at(index)`; assigning to it is `part(index).write(value)`. */
  [index: number]: any;
  /** Such as 'float32'. For a type that no typed array has, it is as in a .npy header. */
  readonly dtype: string;
  readonly shape: readonly number[];
  /** The first extent. */
  readonly length: number;
  /** The count of all elements. */
  readonly size: number;
  readonly byteLength: number;
  /** An element if there is a position for every axis, and otherwise a view. 64-bit integers are BigInts. */
  at(...indices: Index[]): number | bigint | OutspanArray;
  /** A view, also of a single element. */
  part(...indices: Index[]): OutspanArray;
  /** A view of a range of the first axis. */
  subarray(start?: Integer, stop?: Integer, step?: Integer): OutspanArray;
  /** The same bytes as elements of another type. */
  view(dtype: Dtype): OutspanArray;
  /** A view with another shape, in which one extent may be -1. */
  reshape(...shape: Sizes[]): OutspanArray;
  /** All elements in C order, once the launches that write them have run. */
  read(): TypedArray;
  /** The same, into a typed array of this type and size. */
  read<T extends TypedArray>(target: T): T;
  /** Takes a number, a flat list of every element, or anything of this shape. Integers must fit exactly. */
  write(values: Values | OutspanArray): this;
  fill(value: Scalar, start?: Integer, stop?: Integer): this;
  copy(): OutspanArray;
  /** Writes a .npy file at exactly `path`, syncs it, and replaces what was there atomically. */
  save(path: Path): void;
  /** Frees the whole array, and so all its views, once the launches that use it have run. */
  free(): void;
  toString(): string;
  [Symbol.iterator](): Iterator<number | bigint | OutspanArray>;
}

/** Null is a null pointer, and a DataView or an ArrayBuffer holds a struct. */
export type KernelArgument = Scalar | OutspanArray | DataView | ArrayBuffer | null;

export interface Module {
  /** Takes `name` and `signature` as `buildkernel` does. */
  kernel(name: string, signature?: string | null): Kernel;
  /** A `__constant__`, `__device__` or `__managed__` variable, as a live view of one dimension. */
  variable(name: string, dtype: Dtype): OutspanArray;
}

export interface Kernel {
  /** `grid` and `block` are an integer or up to three; `shared` is bytes of dynamic shared memory. */
  (grid: Sizes, block: Sizes, shared?: Integer): Launcher;
  readonly name: string;
}

export interface Launcher {
  /** Launches the kernel, and returns at once. */
  (...values: KernelArgument[]): void;
  /** Runs nothing. */
  explain(...values: KernelArgument[]): Explanation;
}

/** How a launch would run. It prints as its table. */
export interface Explanation {
  readonly pieces: number;
  /** Why the launch cannot be split; empty if it can. */
  readonly reason: string;
  readonly table: string;
}

export interface Stats {
  launches: number;
  pieces: number;
  pieces_rerun: number;
  [bytes: `bytes_${string}`]: number;
  workers: {
    address: string;
    pid: number;
    alive: boolean;
    pieces: number;
    peak_host_bytes: number;
    devices: { name: string; kind: 'cpu' | 'cuda'; pieces: number; peak_bytes: number }[];
  }[];
}

/** GraalVM's `Polyglot`. */
export interface Languages {
  eval(language: 'controller' | 'grcuda', text: 'CU'): Namespace;
  /** `language` is 'controller', 'grcuda', or 'js' for Node itself. */
  eval(language: string, text: string): any;
}

export interface PolyglotContext extends Languages {
  /** Ends the languages now rather than at exit, and throws a launch's failure that nobody has seen. */
  close(): void;
}

/** The languages with the options of `outspan node`, under which this is also a global. */
export const Polyglot: Languages;

/** Languages of their own, with options such as 'controller.WorkersNetInfo' or 'outspan.device_memory'. */
export function openPolyglot(options?: Record<string, unknown>): PolyglotContext;

export type ElementName = 'char' | 'short' | 'int' | 'long' | 'float' | 'double';

/** GrOUT's and GrCUDA's array. An element of type long is a BigInt where a number would not be safe. */
export interface DeviceArray<T = number> extends Omit<
  T[],
  'length' | 'push' | 'pop' | 'shift' | 'unshift' | 'splice'
> {
  readonly length: number;
  readonly pointer: number;
  readonly isMemoryFreed: boolean;
  /** An integer is an address. */
  copyFrom(source: Values | DeviceArray<any>, count?: Integer): this;
  copyTo(target: Integer | TypedArray | DeviceArray<any>, count?: Integer): this;
  copyTo(target: Integer[], count?: Integer): Integer[];
  free(): void;
}

export interface DeviceArrayConstructor {
  (type: 'long', length: Integer): DeviceArray<Integer>;
  (type: ElementName, length: Integer): DeviceArray;
  /** More sizes give rows, and may be followed by the order. Without any, it gives a constructor. */
  (type: ElementName, ...sizes: (Integer | 'C' | 'F' | 'c' | 'f')[]): any;
  new (type: 'long', length: Integer): DeviceArray<Integer>;
  new (type: ElementName, length: Integer): DeviceArray;
  new (type: ElementName, ...sizes: (Integer | 'C' | 'F' | 'c' | 'f')[]): any;
  map(type: 'long', values: Values): DeviceArray<Integer>;
  map(type: ElementName, values: Values): DeviceArray;
  map(type: ElementName): (values: Values) => DeviceArray<any>;
}

export interface PolyglotKernel {
  (
    grid: Sizes,
    block: Sizes,
    sharedOrStream?: Integer | object,
    stream?: object,
  ): (...values: (Scalar | DeviceArray<any>)[]) => void;
  readonly name: string;
  readonly launchCount: number;
  readonly ptx: string;
}

/** The namespace `CU`. */
export interface Namespace {
  readonly DeviceArray: DeviceArrayConstructor;
  buildkernel(source: string, declaration: string, parameters?: string): PolyglotKernel;
  bindkernel(file: string, declaration: string, parameters?: string): PolyglotKernel;
  readonly [member: string]: any;
}
