"""The table of cases that every binding runs. A point is one of the habits of GrCUDA's own benchmarks."""

from script import near

CASES = {}
POINTS = range(1, 16)


def case(*points):
    def add(function):
        function.points = points
        CASES[function.__name__] = function
        return function

    return add


INCREMENT = """__global__ void increment(int *a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] += 1;
}"""
AXPY = """extern "C" __global__ void axpy(float *y, const float *x, const float *p, float a, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    y[i] = x[i] + a * p[i];
}"""
SLICE = """extern "C" __global__ void part(float *out, const float *in, int n, int offset) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    out[offset + i] += in[i];
}"""
TOTAL = """extern "C" __global__ void reduce(float *total, const float *x, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    atomicAdd(total, x[i]);
}"""


@case()
def the_first_example(s):
    cu = s.eval("CU")
    kernel = cu.invoke("buildkernel", INCREMENT, "increment", "pointer, sint32")
    array = cu.invoke("DeviceArray", "int", 100)
    array.invoke("copyFrom", list(range(100)))
    kernel(1, 128)(array, 100)
    s.expect_elements(array, range(1, 101))
    s.expect(kernel.member("name"), "increment")
    s.expect(kernel.member("launchCount"), 1)


@case()
def expressions(s):
    s.expect(s.eval("float[2 * (3 + 4) - 10 / 3 % 2]").length(), 13)
    s.expect(s.eval("/* a matrix */ double[2][3] // of zeroes")[1].length(), 3)
    s.expect(s.eval('DeviceArray("short", 4 + 5)').length(), 9)
    s.expect(s.eval("::CU::CU::DeviceArray")("char")(6).length(), 6)
    s.expect(s.eval("char[3000000000]").length(), 3_000_000_000)
    s.expect(s.eval("int[0]").length(), 0)
    s.expect(s.eval("cudaDeviceSynchronize()"), None)
    with s.raises("ArgumentError", "The expression ends at column 8. Write ']'."):
        s.eval("float[3")
    with s.raises("ArgumentError", "'half' is not a type of array. Give one of: char, short, int, ..."):
        s.eval("half[3]")
    with s.raises("ArgumentError", "Namespace(CU) has no member 'nothing'. Use one of: DeviceArray, ..."):
        s.eval("nothing")
    with s.raises(
        "ArgumentError", "Argument 2 of 'DeviceArray' cannot be -1. Pass an integer that is not ..."
    ):
        s.eval("int[1 - 2]")


@case()
def what_is_left_out_says_so(s):
    with s.raises("ArgumentError", "The library BLAS is not yet supported in Outspan. ..."):
        s.eval("BLAS::cublasSaxpy")
    with s.raises("ArgumentError", "'cudaMalloc' is unsupported in Outspan. ..."):
        s.eval("cudaMalloc")(100)
    with s.raises("ArgumentError", "'Map' is unsupported in Outspan. ..."):
        s.eval("CU").invoke("Map", 1)


@case()
def elements_keep_their_ranges(s):
    for kind, lowest, highest in [
        ("char", -128, 127),
        ("short", -32768, 32767),
        ("int", 1 - 2**31, 2**31 - 1),
    ]:
        s.expect_elements(s.array(kind, [lowest, highest]), [lowest, highest])
    s.expect_elements(s.array("long", [-(2**52), 2**52 + 1]), [-(2**52), 2**52 + 1])
    s.expect_elements(s.array("float", [0.1]), [0.10000000149011612])
    s.expect_elements(s.array("double", [0.1]), [0.1])
    array = s.array("char", [7])
    with s.raises(
        "ArgumentError", "An element of type char cannot be 128. Store an integer from -128 to 127."
    ):
        array[0] = 128
    with s.raises("ArgumentError", 'An element of type char cannot be the text "a". ...'):
        array[0] = "a"
    with s.raises("ArgumentError", "An element of type char cannot be true. ..."):
        array[0] = True
    with s.raises("IndexError", "Index ..."):
        array[1]
    with s.raises("IndexError", "Index ..."):
        array[1] = 0
    s.expect(array[0], 7)


@case()
def rows_are_live_views_in_either_order(s):
    copy = s.kernel(
        "__global__ void copy(int *out, const int *in) { out[threadIdx.x] = in[threadIdx.x]; }",
        "copy(out: out pointer sint32, in: in pointer sint32)",
    )
    for order, memory in [("C", [0, 5, 0, 0, 0, 7]), ("f", [0, 0, 5, 0, 0, 7])]:
        matrix, flat = s.eval("DeviceArray")("int", 2, 3, order), s.eval("int[6]")
        row = matrix[1]
        matrix[0][1] = 5
        matrix[1][2] = 7
        s.expect_elements(row, [0, 0, 7])
        copy(1, 6)(flat, matrix)
        s.expect_elements(flat, memory)
    with s.raises("ArgumentError", "A row of an array cannot be assigned. ..."):
        matrix[0] = 1
    with s.raises("ArgumentError", "A row of an array in order F has gaps, ..."):
        copy(1, 3)(flat, row)
    rows = s.eval("int[2][3]")
    copy(1, 3)(rows[1], s.array("int", [1, 2, 3]))
    s.expect_elements(rows[0], [0, 0, 0])
    s.expect_elements(rows[1], [1, 2, 3])


@case()
def copies_convert_lists_and_keep_the_bytes_of_arrays(s):
    array = s.eval("DeviceArray").invoke("map", "float", [1, 2.5, 3])
    s.expect_elements(array, [1, 2.5, 3])
    bits = s.eval("int[3]")
    array.invoke("copyTo", bits, 1)
    s.expect_elements(bits, [0x3F800000, 0, 0])
    with s.raises("ArgumentError", "An element of type int cannot be 2.5. ..."):
        bits.invoke("copyFrom", [1, 2.5, 3])
    with s.raises("IndexError", "Cannot copy 4 elements, as the array has 3. Give a smaller count."):
        bits.invoke("copyFrom", [1, 2, 3, 4], 4)
    s.expect_elements(bits, [0x3F800000, 0, 0])


@case()
def wrong_calls_fail_at_once(s):
    kernel, array = s.kernel(INCREMENT, "increment(a: inout pointer sint32, n: sint32)"), s.eval("int[4]")
    launch = kernel(1, 4)
    with s.raises(
        "ArgumentError", "'increment' cannot take 1 argument. Pass: (a: inout pointer sint32, n: sint32)."
    ):
        launch(array)
    with s.raises("ArgumentError", "Argument 1 of 'increment' cannot be 4. Pass a DeviceArray for its ..."):
        launch(4, 4)
    with s.raises(
        "ArgumentError", "Argument 1 of 'increment' cannot be a DeviceArray. Pass one that fits ..."
    ):
        launch(s.eval("float[4]"), 4)
    with s.raises("ArgumentError", "Argument 1 of 'increment' cannot be a list. Pass the grid as a ..."):
        kernel([1, 1, 1, 1], 4)
    with s.raises("ArgumentError", "'int' in the signature is not a type. ..."):
        s.kernel(INCREMENT, "increment", "pointer, int")
    with s.raises("CompileError", "'k' does not compile. Correct the source or the options:"):
        s.kernel("__global__ void k() { undefined(); }", "k", "")
    s.expect(kernel.member("launchCount"), 0)


@case()
def devices_options_and_streams(s):
    cu = s.eval("CU")
    device = cu.invoke("getdevices")[0]
    s.expect(device.member("id"), 0)
    s.expect(device.invoke("isCurrent"), True)
    s.expect(cu.invoke("getdevice", 0).member("properties").member("maxBlockDimX"), 1024)
    stream, array = cu.invoke("cudaStreamCreate"), s.eval("int[2]")
    kernel = s.kernel(INCREMENT, "increment", "pointer, sint32")
    kernel(1, 2, stream)(array, 2)
    kernel(1, 2, 0, stream)(array, 1)
    cu.invoke("cudaStreamSynchronize", stream)
    cu.invoke("DistributeArray", array)
    s.expect_elements(array, [2, 1])


@case(1, 6)
def outputs_declared_const_keep_every_slice(s):
    part = s.kernel(SLICE, "part", "const pointer, const pointer, sint32, sint32")
    out, ones = s.array("float", list(range(64))), s.array("float", [1, 2, 3, 4])
    for offset in range(0, 64, 4):
        part(2, 2)(out, ones, 4, offset)
    s.expect_elements(out, [i + i % 4 + 1 for i in range(64)])


@case(2)
def constness_in_a_signature_changes_nothing(s):
    axpy = s.kernel(AXPY, "axpy", "pointer const, pointer, pointer, float, sint32")
    x, y, z = s.array("float", [1, 2]), s.eval("float[2]"), s.eval("float[2]")
    axpy(1, 2)(y, x, x, 2, 2)
    axpy(1, 2)(z, y, x, 1, 2)
    s.expect_elements(z, [4, 8])
    s.expect_elements(x, [1, 2])


@case(3)
def one_array_may_be_passed_twice(s):
    axpy = s.kernel(AXPY, "axpy", "pointer, const pointer, const pointer, float, sint32")(2, 2)
    x, p = s.array("float", [1, 2, 3]), s.array("float", [10, 20, 30])
    axpy(x, x, p, 0.5, 3)
    axpy(p, x, p, 2, 3)
    s.expect_elements(x, [6, 12, 18])
    s.expect_elements(p, [26, 52, 78])


@case(4)
def an_overrun_is_an_error_and_a_negative_count_is_not(s):
    part = s.kernel(SLICE, "part", "pointer, const pointer, sint32, sint32")(2, 32)
    out, ones = s.eval("float[100]"), s.array("float", [1] * 7)
    part(out, ones, -5, 105)
    s.expect(out[99], 0)
    part(out, ones, 7, 98)
    with s.raises("KernelError", "Launch ..."):
        out[0]
    out[0] = 3
    s.expect(out[0], 3)
    with s.raises("KernelError", "Launch ..."):
        out[1]
    s.expect(ones[6], 1)


@case(5)
def new_memory_is_zero_even_after_a_free(s):
    kernel = s.kernel(INCREMENT, "increment", "pointer, sint32")
    for _ in range(3):
        array = s.eval("int[5]")
        kernel(1, 5)(array, 3)
        s.expect_elements(array, [1, 1, 1, 0, 0])
        array.invoke("free")


@case(6)
def old_contents_reach_a_kernel_that_writes_a_part(s):
    copy = s.kernel(
        "__global__ void odd(double *out) { if (threadIdx.x % 2) out[threadIdx.x] = -1; }", "odd", "pointer"
    )
    array = s.array("double", [1, 2, 3, 4, 5])
    copy(1, 4)(array)
    array[0] = 9
    copy(1, 2)(array)
    s.expect_elements(array, [9, -1, 3, -1, 5])


@case(7)
def whole_reals_are_integers_and_integers_are_reals(s):
    array = s.eval("int[4]")
    array[0] = 0.0
    array[1] = 3.0
    kernel = s.kernel(INCREMENT, "increment", "pointer, sint32")
    kernel((2.0, 1.0), 2.0)(array, 3.0)
    s.expect_elements(array, [1, 4, 1, 0])
    with s.raises("ArgumentError", "An element of type int cannot be 0.5. Store an integer from ..."):
        array[0] = 0.5
    with s.raises("ArgumentError", "Argument 2 of 'increment' cannot be 0.5. Pass an integer from ..."):
        kernel(1, 1)(array, 0.5)
    x = s.array("float", [4])
    s.kernel(AXPY, "axpy", "pointer, pointer, pointer, float, sint32")(1, 1)(x, x, x, -1, 1)
    s.expect(x[0], 0)


@case(7)
def scalars_of_every_type(s):
    source = """__global__ void k(double *out, bool a, char b, unsigned short c, unsigned d, long e,
                                  unsigned long f, float g, double h) {
      out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = e;
      out[5] = f >> 60; out[6] = g; out[7] = h; }"""
    kernel = s.kernel(source, "k", "pointer, bool, char, uint16, uint32, sint64, uint64, float, double")(1, 1)
    out = s.eval("double[8]")
    kernel(out, True, -3, 65535, 4_000_000_000, -(2**40), -1, 0.1, 0.1)
    s.expect_elements(out, [1, -3, 65535, 4_000_000_000, -(2**40), 15, 0.10000000149011612, 0.1])
    with s.raises("ArgumentError", "Argument 2 of 'k' cannot be 1. Pass true or false for its 'bool'."):
        kernel(out, 1, 0, 0, 0, 0, 0, 0, 0)


@case(8)
def dynamic_shared_memory_on_a_grid_of_three_axes(s):
    source = """__global__ void mirror(float *image) {
      extern __shared__ float tile[];
      int own = threadIdx.y * 2 + threadIdx.x, first = 4 * (blockIdx.z * 2 + blockIdx.y);
      tile[own] = image[first + own];
      __syncthreads();
      image[first + own] = tile[3 - own];
    }"""
    image = s.eval("float[4][4]")
    image.invoke("copyFrom", [[4 * row + column for column in range(4)] for row in range(4)])
    s.kernel(source, "mirror", "pointer")([1, 2, 2], [2, 2], 16)(image)
    s.expect_elements(image[0], [3, 2, 1, 0])
    s.expect_elements(image[3], [15, 14, 13, 12])


@case(9)
def python_slices_sums_and_plain_numbers(s):
    a, m = s.array("int", list(range(20))), s.eval("float[2][12]")
    m[0][11] = 1.5
    s.expect(s.python("str({a}[:10])", a=a), str(list(range(10))))
    s.expect(s.python("{a}[-1] + len({a})", a=a), 39)
    s.expect(s.python("sum({m}[0]) + sum({m}[0][:10])", m=m), 1.5)
    s.expect(s.python("__import__('json').dumps([{a}[1], {m}[0][11]])", a=a, m=m), "[1, 1.5]")


@case(10)
def an_address_is_copied_before_the_call_returns(s):
    source, target = s.array("int", [1, 2, 3]), s.eval("int[4]")
    address = source.member("pointer")
    target.invoke("copyFrom", address, 3)
    source[0] = 9
    s.expect_elements(target, [1, 2, 3, 0])
    s.kernel(INCREMENT, "increment", "pointer, sint32")(1, 3)(source, 3)
    target.invoke("copyFrom", address, 3)
    s.expect_elements(target, [10, 3, 4, 0])
    with s.raises("ArgumentError", "Argument 1 of 'copyFrom' cannot be 8. Pass the address of 16 bytes ..."):
        target.invoke("copyFrom", 8)


@case(11)
def python_has_the_clock_of_java(s):
    system = s.python("__import__('java.lang', fromlist=['System']).System")
    s.expect(s.python("{c}.nanoTime() - {c}.nanoTime() <= 0", c=system), True)


@case(12)
def javascript_functions_fill_arrays(s):
    s.needs("js")
    ramp, coins = s.eval("float[4]"), s.eval("int[50]")
    s.eval("(x, n) => { for (let i = 0; i < x.length; i++) { x[i] = (i % 3) / n + (i >> 1); } }", "js")(
        ramp, 4
    )
    s.expect_elements(ramp, [0, 0.25, 1.5, 1])
    toss = """x => { let bad = 0;
      for (let i = 0; i < x.length; i++) { x[i] = Math.floor(Math.random() * 2); if (x[i] > 1) bad++; }
      return bad; }"""
    s.expect(s.eval(toss, "js")(coins), 0)
    parts = [s.eval("float[2]"), s.eval("float[2]")]
    spread = "(parts, n) => { for (let i = 0; i < n; i++) { s = (i / 2) >> 0; parts[s][i % 2] = i; } }"
    s.eval(spread, "js")(parts, 4)
    s.expect_elements(parts[1], [2, 3])


@case(13)
def one_element_is_read_and_reset_between_launches(s):
    reduce = s.kernel(TOTAL, "reduce", "pointer, const pointer, sint32")(2, 4)
    total, x = s.eval("float[1]"), s.array("float", [0.5] * 10)
    for step in range(5):
        reduce(total, x, 10)
        x[step] = 1.5
        s.expect(total[0], *near([5 + step]))
        total[0] = 0


@case(14)
def kernels_of_one_name_stay_apart(s):
    source = """namespace ns { template <int N> __global__ void reduce(float *x) { *x += N; } }
                extern "C" __global__ void reduce(float *x) { *x *= 2; }"""
    kernels = [s.kernel(source, name, "pointer") for name in ["ns::reduce<3>", "reduce"]]
    total = s.kernel(TOTAL, "reduce", "pointer, pointer, sint32")
    x = s.eval("float[1]")
    for kernel in kernels:
        kernel(1, 1)(x)
    total(1, 1)(x, s.array("float", [1]), 1)
    s.expect(x[0], 7)


@case(15)
def an_array_is_freed_once_or_never(s):
    kernel = s.kernel(INCREMENT, "increment", "pointer, sint32")(1, 2)
    array, kept = s.eval("int[2][2]"), s.eval("int[2]")
    row = array[0]
    kernel(array, 2)
    kernel(kept, 2)
    s.expect(array.member("isMemoryFreed"), False)
    with s.raises("ArgumentError", "A row of an array cannot be freed. Free the whole array."):
        row.invoke("free")
    s.expect(row[0], 1)
    array.invoke("free")
    s.expect(array.member("isMemoryFreed"), True)
    with s.raises("ArgumentError", "The array has been freed already. Free it only once."):
        array.invoke("free")
    with s.raises("ArgumentError", "The array has been freed. Make a new one, or free it later."):
        row[0]
    with s.raises("ArgumentError", "The array has been freed. Make a new one, or free it later."):
        kernel(array, 2)
    s.expect(kept[1], 1)
