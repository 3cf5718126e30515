// The type-check compiles this, and nothing runs it.
import * as declared from 'outspan';
import * as actual from '../../../bindings/node/outspan/index.js';

type SameKeys<A, B> = [Exclude<keyof A, keyof B | number> | Exclude<keyof B, keyof A | number>] extends [
  never,
]
  ? true
  : false;
type Named<T> = Omit<T, symbol | 'default' | 'prototype'>;

export const sameExports: SameKeys<Named<typeof declared>, Named<typeof actual>> = true;
export const sameContext: SameKeys<declared.Context, ReturnType<typeof actual.connect>> = true;
export const sameArray: SameKeys<
  Named<declared.OutspanArray>,
  Named<InstanceType<typeof actual.OutspanArray>>
> = true;

export async function own(): Promise<Float32Array> {
  const cu = declared.connect({ device_memory: '1GiB' });
  const array = cu.zeros([2, 3], Float32Array);
  const launch = cu.buildkernel('', 'k')([1, 2], 32);
  launch(array, 2n, null);
  // @ts-expect-error A typed array is on the host.
  launch(new Float32Array(1));
  await cu.sync();
  return array.read(new Float32Array(6));
}

export function grout(): number[] {
  const cu = Polyglot.eval('controller', 'CU');
  const array = new cu.DeviceArray('int', 100);
  array[0] = 1;
  cu.buildkernel('', 'k', 'pointer')(1, 128)(array);
  // @ts-expect-error The length is fixed.
  array.push(1);
  return [...array].concat(array.map((x) => x + 1));
}
