"""CUB, cooperative groups and libcu++, which use the hardware in ways that few kernels do by hand."""

import numpy as np
import pytest

import outspan

THREADS, ITEMS, BLOCKS = 128, 4, 3
DATA = np.random.default_rng(0).integers(-1000, 1000, (BLOCKS, THREADS * ITEMS), np.int32)
FIRSTS = DATA[:, :THREADS]
PROLOGUE = f"""
    constexpr int T = {THREADS}, N = {ITEMS};
    const int t = threadIdx.x;
    in += blockIdx.x * T * N, out += blockIdx.x * T * N;"""


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


def check(cu, headers, cases):
    """Each case is a kernel's body and what it leaves at the start of each block's row of `out`."""
    bodies = "".join(f"{{ {body} }} __syncthreads(); out += {DATA.size};\n" for body, _ in cases.values())
    includes = "".join(f"#include <{name}>\n" for name in headers)
    source = f"{includes}__global__ void k(int *out, const int *in) {{ {PROLOGUE} {bodies} }}"
    out = cu.zeros((len(cases), *DATA.shape), np.int32)
    cu.buildkernel(source, "k")(BLOCKS, THREADS)(out, cu.array(DATA))
    for result, (name, (_, expected)) in zip(out.numpy(), cases.items(), strict=True):
        rows = expected.reshape(BLOCKS, -1)
        np.testing.assert_array_equal(result[:, : rows.shape[1]], rows, name)


def tiles(width):
    return FIRSTS.reshape(-1, width)


def test_cub(cu):
    def on_items(kind, call):
        return f"""using B = cub::{kind}; __shared__ B::TempStorage s; int v[N];
            cub::LoadDirectBlocked(t, in, v); {call}; cub::StoreDirectBlocked(t, out, v);"""

    def in_warps(kind, width, call):
        return f"""using W = cub::{kind}; __shared__ W::TempStorage all[T / {width}];
            auto &s = all[t / {width}]; int v = in[t]; {call};"""

    less = "[](int a, int b) { return a < b; }"
    check(
        cu,
        ["cub/cub.cuh"],
        {
            "radix sort": (on_items("BlockRadixSort<int, T, N>", "B(s).Sort(v)"), np.sort(DATA)),
            "merge sort": (on_items("BlockMergeSort<int, T, N>", f"B(s).Sort(v, {less})"), np.sort(DATA)),
            "raking scan": (on_items("BlockScan<int, T>", "B(s).InclusiveSum(v, v)"), DATA.cumsum(1)),
            "scan by warps": (
                on_items("BlockScan<int, T, cub::BLOCK_SCAN_WARP_SCANS>", "B(s).ExclusiveSum(v, v)"),
                DATA.cumsum(1) - DATA,
            ),
            "exchange": (
                on_items("BlockExchange<int, T, N>", "B(s).BlockedToStriped(v, v)"),
                DATA.reshape(BLOCKS, ITEMS, THREADS).transpose(0, 2, 1),
            ),
            "raking reduction": (
                on_items("BlockReduce<int, T, cub::BLOCK_REDUCE_RAKING>", "v[0] = B(s).Sum(v)"),
                DATA.sum(1),
            ),
            "histogram": (
                """using B = cub::BlockHistogram<int, T, N, 16>; __shared__ B::TempStorage s;
                __shared__ int bins[16]; int v[N]; for (int i = 0; i < N; ++i) v[i] = in[t * N + i] & 15;
                B(s).Histogram(v, bins); __syncthreads(); if (t < 16) out[t] = bins[t];""",
                np.array([np.bincount(row & 15) for row in DATA]),
            ),
            "scan of quarter warps": (
                in_warps("WarpScan<int, 8>", 8, "W(s).InclusiveSum(v, out[t])"),
                tiles(8).cumsum(1),
            ),
            "reduction of part of a warp": (
                in_warps("WarpReduce<int, 7>", 32, "if (t % 32 < 7) v = W(s).Sum(v)")
                + "if (t % 32 == 0) out[t / 32] = v;",
                tiles(32)[:, :7].sum(1),
            ),
        },
    )


def test_cooperative_groups(cu):
    odd = tiles(32) % 2 == 1
    labels = tiles(32) & 3
    block = "namespace cg = cooperative_groups; auto block = cg::this_thread_block();"
    warp = block + "auto warp = cg::tiled_partition<32>(block);"
    check(
        cu,
        [f"cooperative_groups{part}.h" for part in ["", "/reduce", "/scan", "/memcpy_async"]],
        {
            "small tiles": (
                block + "out[t] = cg::reduce(cg::tiled_partition<4>(block), in[t], cg::greater<int>());",
                tiles(4).max(1).repeat(4),
            ),
            "binary partition": (
                warp + "out[t] = cg::reduce(cg::binary_partition(warp, in[t] & 1), in[t], cg::plus<int>());",
                np.where(odd, *[(tiles(32) * side).sum(1, keepdims=True) for side in (odd, ~odd)]),
            ),
            "labelled partition": (
                warp + "out[t] = cg::labeled_partition(warp, in[t] & 3).thread_rank();",
                np.tril(labels[:, :, None] == labels[:, None, :], -1).sum(2),
            ),
            "tickets for those present": (
                block
                + """__shared__ int count, seen[T]; count = seen[t] = 0; block.sync();
                if (in[t] & 1) {
                  auto present = cg::coalesced_threads();
                  int first = present.thread_rank() == 0 ? atomicAdd(&count, present.size()) : 0;
                  atomicAdd(&seen[present.shfl(first, 0) + present.thread_rank()], 1); }
                block.sync(); out[t] = seen[t];""",
                np.arange(THREADS) < (FIRSTS % 2).sum(1, keepdims=True),
            ),
            "copy": (
                block
                + """__shared__ int copy[T]; cg::memcpy_async(block, copy, in, sizeof copy); cg::wait(block);
                out[t] = copy[T - 1 - t];""",
                FIRSTS[:, ::-1],
            ),
        },
    )


def test_tiles_of_several_warps(cu):
    body = """namespace cg = cooperative_groups; __shared__ cg::block_tile_memory<T> memory;
        auto tile = cg::tiled_partition<64>(cg::this_thread_block(memory));
        out[t] = cg::reduce(tile, in[t], cg::plus<int>());"""
    headers = ["cooperative_groups.h", "cooperative_groups/reduce.h"]
    check(cu, headers, {"sum": (body, tiles(64).sum(1).repeat(64))})


def test_libcudacxx(cu):
    check(
        cu,
        ["cuda/atomic", "cuda/barrier", "cuda/semaphore"],
        {
            "maximum of floats": (
                """__shared__ float most; most = -1e9f; __syncthreads();
                cuda::atomic_ref<float, cuda::thread_scope_block>(most).fetch_max(in[t]);
                __syncthreads(); out[0] = most;""",
                FIRSTS.max(1),
            ),
            "barrier": (
                """__shared__ cuda::barrier<cuda::thread_scope_block> gate; __shared__ int copy[T];
                if (t == 0) init(&gate, T);
                __syncthreads(); copy[t] = in[t]; gate.arrive_and_wait(); out[t] = copy[T - 1 - t];""",
                FIRSTS[:, ::-1],
            ),
            "semaphore": (
                """using Lock = cuda::binary_semaphore<cuda::thread_scope_block>;
                __shared__ alignas(Lock) char place[sizeof(Lock)]; if (t == 0) new (place) Lock(1);
                __syncthreads(); auto &lock = *(Lock *)place;
                lock.acquire(); out[0] += in[t]; lock.release();""",
                FIRSTS.sum(1),
            ),
        },
    )
