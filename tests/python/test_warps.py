"""Threads that meet: parts of warps, both arms of a branch, numbered barriers, and locks."""

import functools
import operator

import numpy as np
import pytest
from kernels import ON_GPU

import outspan

LANE = np.arange(32)
VALUES = np.random.default_rng(0).integers(-4, 4, (3, 32), np.int32) * 0x20000001

# Lanes that take a lock in turn cannot run in step, so this makes a kernel run as single threads.
APART = "while (atomicCAS(lock, 0, 1) != 0) {} atomicExch(lock, 0); __syncthreads();"


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


def run(cu, body, rows=1, grid=1, block=96, options=()):
    """`body` has its own number in `v`, and writes rows of `out` through `put`."""
    source = f"""__global__ void k(int *out, const int *a, int *lock) {{
        int t = threadIdx.x + blockDim.x * threadIdx.y, lane = t % 32, v = a[t], row = 0;
        auto put = [&](int value) {{ out[row++ * 96 + t] = value; }};
        {body} }}"""
    out = cu.zeros((rows, 3, 32), np.int32)
    cu.buildkernel(source, "k", options=options)(grid, block)(out, cu.array(VALUES), cu.zeros(4, np.int32))
    return out.numpy()


def as_mask(lanes):
    return np.uint32(sum(1 << int(lane) for lane in lanes)).astype(np.int32)


def check_rules(cu, rules, prefix, members, options=()):
    """A rule gets the warp's values, its own lane, and the lanes that `members` gives it."""
    body = prefix + "".join(f"put({text});" for text in rules)
    out = run(cu, body, len(rules), options=options)
    for (text, rule), got in zip(rules.items(), out, strict=True):
        expected = [[rule(v, i, members(i)) if len(members(i)) else 0 for i in LANE] for v in VALUES]
        np.testing.assert_array_equal(got, expected, text)


PARTS = {
    "whole": ("unsigned m = ~0u;", lambda i: LANE),
    "quarters": ("unsigned m = 0xffu << lane / 8 * 8;", lambda i: LANE[i // 8 == LANE // 8]),
    "voted": (
        "unsigned m = __ballot_sync(~0u, lane % 3 != 0); if (lane % 3 == 0) return;",
        lambda i: LANE[LANE % 3 != 0] if i % 3 else [],
    ),
}


@pytest.mark.parametrize("apart", ["", APART], ids=["in-step", "apart"])
@pytest.mark.parametrize("part", PARTS)
def test_votes_matches_and_shuffles_among_part_of_a_warp(cu, part, apart):
    rules = {
        "__ballot_sync(m, v < 0)": lambda v, i, m: as_mask(m[v[m] < 0]),
        "__all_sync(m, v > -0x7fffffff)": lambda v, i, m: (v[m] > -0x7FFFFFFF).all(),
        "__any_sync(m, v == 0)": lambda v, i, m: (v[m] == 0).any(),
        "__uni_sync(m, lane < 8 || lane == 31)": lambda v, i, m: len(set((m < 8) | (m == 31))) == 1,
        "__match_any_sync(m, v)": lambda v, i, m: as_mask(m[v[m] == v[i]]),
        "__match_any_sync(m, (long long)v << 32)": lambda v, i, m: as_mask(m[v[m] == v[i]]),
        "__match_all_sync(m, lane / 8, &same)": lambda v, i, m: as_mask(m) * (len(set(m // 8)) == 1),
        "same": lambda v, i, m: len(set(m // 8)) == 1,
        "__shfl_sync(m, v, __ffs(m) - 1)": lambda v, i, m: v[m[0]],
        "__shfl_sync(m, v, __ffs(m >> lane >> 1 ? m & ~1u << lane : m) - 1)": lambda v, i, m: v[
            [*m[m > i], m[0]][0]
        ],
    }
    prefix, members = PARTS[part]
    check_rules(cu, rules, f"int same; {apart} {prefix}", members)


@pytest.mark.skipif(ON_GPU, reason="the GPU may be older than the instruction")
@pytest.mark.parametrize("part", PARTS)
def test_reductions_among_part_of_a_warp(cu, part):
    def folding(operation):
        return lambda v, i, m: functools.reduce(operation, v[m])

    rules = {
        "__reduce_add_sync(m, v)": lambda v, i, m: v[m].sum(dtype=np.int32),
        "__reduce_min_sync(m, v)": folding(min),
        "__reduce_max_sync(m, v)": folding(max),
        "__reduce_min_sync(m, (unsigned)v)": lambda v, i, m: v[m][v[m].view(np.uint32).argmin()],
        "__reduce_max_sync(m, (unsigned)v)": lambda v, i, m: v[m][v[m].view(np.uint32).argmax()],
        "__reduce_and_sync(m, v | 0x70)": lambda v, i, m: np.bitwise_and.reduce(v[m] | 0x70),
        "__reduce_or_sync(m, v)": folding(operator.or_),
        "__reduce_xor_sync(m, v)": folding(operator.xor),
    }
    check_rules(cu, rules, *PARTS[part], options=["-arch=compute_80"])


@pytest.mark.parametrize("block", [96, (24, 4)])
def test_both_arms_of_a_branch_meet(cu, block):
    body = """__shared__ int s[96];
        if (lane % 2) { put(__shfl_xor_sync(~0u, v + 1, 1)); put(__ballot_sync(~0u, v < 0)); }
        else { put(2 * __shfl_sync(~0u, v - 1, lane + 1)); put(~__ballot_sync(~0u, v > 0)); }
        if (lane < 5) { s[t] = v; __syncwarp(); put(s[t ^ 31]); }
        else { s[t] = ~v; __syncwarp(); put(-s[t ^ 31]); }"""
    shuffled, voted, passed = run(cu, body, 3, block=block)
    odd = LANE % 2 == 1
    theirs = VALUES[:, LANE ^ 1]
    np.testing.assert_array_equal(shuffled, np.where(odd, theirs - 1, 2 * (theirs + 1)))
    ballots = np.array([[as_mask(LANE[np.where(odd, v < 0, v > 0)])] for v in VALUES])
    np.testing.assert_array_equal(voted, np.where(odd, ballots, ~ballots))
    stored = np.where(LANE < 5, VALUES, ~VALUES)[:, ::-1]
    np.testing.assert_array_equal(passed, np.where(LANE < 5, stored, -stored))


def test_both_arms_of_a_branch_reach_a_barrier(cu):
    body = """__shared__ int s[96];
        if (t % 3) { s[t] = v; asm volatile("barrier.sync 0;" ::: "memory"); put(s[95 - t]); }
        else { s[t] = ~v; asm volatile("barrier.sync 0;" ::: "memory"); put(-s[95 - t]); }"""
    signs = np.arange(96) % 3 != 0
    stored = np.where(signs, VALUES.ravel(), ~VALUES.ravel())[::-1]
    np.testing.assert_array_equal(run(cu, body).ravel(), np.where(signs, stored, -stored))


@pytest.mark.parametrize("apart", ["", APART], ids=["in-step", "apart"])
def test_counting_barriers(cu, apart):
    body = f"""{apart}
        for (int k = 0; k < 2; ++k) {{
          put(__syncthreads_count(v > k)); put(__syncthreads_or(v == k));
          put(__syncthreads_and(v != k)); }}"""
    expected = [(VALUES > 0).sum(), 1, 0, (VALUES > 1).sum(), 0, 1]
    assert [set(row.ravel()) for row in run(cu, body, 6)] == [{number} for number in expected]


@pytest.mark.parametrize("apart", ["", APART], ids=["in-step", "apart"])
def test_numbered_barriers_join_a_producer_and_a_consumer(cu, apart):
    body = f"""__shared__ int s[32]; {apart}
        int sum = 0;
        for (int round = 0; round < 5 && t >= 32; ++round) {{
          if (t >= 64) {{
            s[lane] = v + round;
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            asm volatile("bar.sync 2, 64;" ::: "memory");
          }} else {{
            asm volatile("bar.sync 1, 64;" ::: "memory");
            sum = 3 * sum + s[31 - lane];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
          }} }}
        __syncthreads();
        put(sum);"""
    expected = 0 * VALUES
    for number in range(5):
        expected[1] = 3 * expected[1] + VALUES[2, ::-1] + number
    np.testing.assert_array_equal(run(cu, body, grid=3)[0], expected)


@pytest.mark.skipif(ON_GPU, reason="a GPU hangs")
def test_barrier_that_cannot_fill_is_an_error(cu):
    with pytest.raises(outspan.KernelError, match="barrier that too few threads can reach, at line 4"):
        run(cu, 'asm volatile("bar.sync 1, 128;"); put(1);')


def test_lock_inside_a_warp_that_also_shuffles(cu):
    body = """int neighbour = __shfl_xor_sync(~0u, lane, 1);
        while (atomicCAS(lock, 0, 1) != 0) {}
        __threadfence(); ((volatile int *)out)[neighbour] += t; __threadfence();
        atomicExch(lock, 0);"""
    np.testing.assert_array_equal(run(cu, body, grid=5)[0, 0], 5 * (3 * (LANE ^ 1) + 96))


def test_lanes_pass_a_turn_backwards(cu):
    body = """__shared__ volatile int turn, order;
        if (t == 0) turn = 95, order = 0;
        __syncthreads();
        while (turn != t) {}
        put(order); order = order + 1; __threadfence_block(); turn = t - 1;"""
    np.testing.assert_array_equal(run(cu, body).ravel(), np.arange(96)[::-1])


def test_one_lane_waits_for_its_neighbour(cu):
    body = """volatile int *flag = lock;
        if (t == 0) { while (*flag == 0) {} put(*flag); }
        if (t == 1) *flag = 7;"""
    assert run(cu, body)[0, 0, 0] == 7


def test_old_warp_reduction_beside_a_lock(cu):
    body = f"""__shared__ volatile int s[96]; s[t] = v; {APART}
        if (t < 32) {{ for (int d = 32; d > 0; d /= 2) s[t] += s[t + d]; }}
        if (t == 0) put(s[0]);"""
    assert run(cu, body)[0, 0, 0] == VALUES[:2].sum(dtype=np.int32)


def test_blocks_of_a_small_grid_can_wait_for_each_other(cu):
    body = """volatile int *seen = out;
        int block = blockIdx.x + 4 * blockIdx.y;
        if (t == 0) { seen[block] = block + 1; __threadfence(); atomicAdd(lock, 1);
                      while (atomicAdd(lock, 0) < 12) {} }
        __syncthreads();
        if (t == 40) out[32 + block] = seen[11 - block];"""
    assert list(run(cu, body, grid=(4, 3))[0, 1, :12]) == list(range(12, 0, -1))
