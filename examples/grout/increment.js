// A first program in GrOUT's API. It prints 1 to 100:
//   outspan node --polyglot --jvm increment.js
'use strict';

const source = `
__global__ void increment(int *values, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += 1;
}`;
const count = 100;

const cu = Polyglot.eval('controller', 'CU');
const kernel = cu.buildkernel(source, 'increment', 'pointer, sint32');
const array = cu.DeviceArray('int', count);
for (let i = 0; i < count; i++) array[i] = i;

kernel(1, 128)(array, count);

// The first read waits for the launch.
for (const element of array) console.log(element);
