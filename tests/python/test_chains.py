"""Small launches that repeat are sent and run in batches, and mean what they would one by one."""

import contextlib
import os
import random

import numpy as np
import pytest
from kernels import SPIN

import outspan

N = 96
SOURCE = """
__global__ void mix(unsigned *out, const unsigned *in, unsigned t) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = 3 * out[i] + in[i] + t;
}
__global__ void set(unsigned *out, const unsigned *in, unsigned t) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = t;
}
__global__ void total(unsigned *out, const unsigned *in, unsigned t) {
  unsigned s = t;
  for (int j = 0; j < 96; ++j) s += in[j];
  if (threadIdx.x == 0) atomicAdd(out, s);
}
__global__ void check(unsigned *out, const unsigned *in, unsigned t) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i + (t & in[96])];
}"""


def launchers(cu):
    module = cu.buildmodule(SOURCE)
    return {name: module.kernel(name)(3, 32) for name in ["mix", "set", "total", "check"]}


def warmed(cu):
    """Only kernels that have been seen to be quick are batched."""
    kernels, x = launchers(cu), cu.zeros(N + 1, np.uint32)
    for kernel in kernels.values():
        for _ in range(3):
            kernel(x, x, 0)
        cu.sync()
    return kernels


@pytest.mark.parametrize("seed", range(int(os.environ.get("OUTSPAN_TEST_SEEDS", "30")) // 3))
def test_random_time_loops_match_numpy(any_cu, seed):
    rng, kernels = random.Random(seed), warmed(any_cu)
    models = [np.arange(rng.choice([2 * N, 3000]), dtype=np.uint32) for _ in range(3)]
    arrays = [any_cu.array(model) for model in models]
    launches = any_cu.stats()["launches"]

    def any_launch():
        to, source = rng.sample(range(3), 2)
        starts = [rng.choice([0, 0, 5, len(model) - N]) for model in models]
        return (
            rng.choice(["mix", "mix", "set", "total"]),
            to,
            source,
            *(slice(starts[k], starts[k] + N) for k in (to, source)),
        )

    for _ in range(3):
        loop = [any_launch() for _ in range(rng.randint(1, 5))]
        for t in range(40):
            for name, to, source, written, read in loop:
                kernels[name](arrays[to][written], arrays[source][read], t)
                out, values, launches = models[to][written], models[source][read], launches + 1
                if name == "total":
                    out[:1] += np.uint32((3 * (t + int(values.sum()))) % 2**32)
                else:
                    out[:] = 3 * out + values + t if name == "mix" else t
            one, place, chance = rng.randrange(3), rng.randrange(N), rng.random()
            if chance < 0.03:
                assert arrays[one][place] == models[one][place]
            elif chance < 0.06:
                arrays[one][place] = models[one][place] = t
    for array, model in zip(arrays, models, strict=True):
        np.testing.assert_array_equal(array, model)
    assert any_cu.stats()["launches"] == launches


@pytest.mark.parametrize("is_healed", [False, True])
def test_a_failure_in_a_batch_names_its_launch_and_spoils_only_what_follows(cu, is_healed):
    kernels = warmed(cu)
    source, checked, derived = (cu.zeros(N + 1, np.uint32) for _ in range(3))
    source[N] = 1 << 20
    source[:N] = 7
    checked, first = checked[:N], cu.stats()["launches"] + 1
    for t in range(100):
        kernels["check"](checked, source, 1 << 20 if t == (60 if is_healed else 99) else 0)
        kernels["mix"](derived, checked, 0)
    failed = f"Launch {first + 2 * (60 if is_healed else 99)} failed"
    with pytest.raises(outspan.KernelError, match=failed):
        derived[0]
    if is_healed:
        assert set(checked.numpy()) == {7}
    else:
        with pytest.raises(outspan.KernelError, match=failed):
            checked[0]
    assert source[0] == 7


def test_a_chain_does_not_wait_for_a_launch_that_it_does_not_depend_on(monkeypatch):
    # A second GPU would have yet to load the code, which waits for the kernels that run there.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", os.getenv("CUDA_VISIBLE_DEVICES", "0").split(",")[0])
    with contextlib.suppress(KeyError), outspan.connect(threads=2) as cu:
        kernels, x, flag = warmed(cu), cu.zeros(N, np.uint32), cu.zeros(2, np.int32)
        cu.buildkernel(SPIN, "spin")(1, 1)(flag)
        for t in range(50):
            kernels["set"](x, x, t)
        assert x[0] == 49
        raise KeyError("This abandons the kernel that never ends.")
