# frozen_string_literal: true

# Prints 1 to 100. Run it with: outspan ruby increment.rb

SOURCE = <<~CUDA
  __global__ void increment(int *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] += 1;
  }
CUDA

cu = Polyglot.eval('controller', 'CU')
kernel = cu.buildkernel(SOURCE, 'increment', 'pointer, sint32')
array = cu.DeviceArray('int', 100)
array.size.times { |i| array[i] = i }
kernel.call(1, 128).call(array, array.size)
array.each { |element| puts element }
