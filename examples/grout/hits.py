"""Ranks the hubs and authorities of a sparse graph: outspan python hits.py"""

import numpy as np
import polyglot

SOURCE = """
__global__ void gather(const int *starts, const int *neighbours, const float *in, float *out, float *total,
                       int n) {
  for (int node = blockIdx.x * blockDim.x + threadIdx.x; node < n; node += blockDim.x * gridDim.x) {
    float sum = 0;
    for (int edge = starts[node]; edge < starts[node + 1]; ++edge) sum += in[neighbours[edge]];
    out[node] = sum;
    atomicAdd(total, sum);
  }
}

__global__ void normalize(const float *in, float *out, const float *total, int n) {
  for (int node = blockIdx.x * blockDim.x + threadIdx.x; node < n; node += blockDim.x * gridDim.x)
    out[node] = in[node] / *total;
}"""
N, ROUNDS = 1500, 8

links = np.random.default_rng(1).random((N, N)) < 6 / N

cu = polyglot.eval(language="controller", string="CU")
gather = cu.buildkernel(SOURCE, "gather", "const pointer, " * 3 + "pointer, pointer, sint32")(4, 128)
normalize = cu.buildkernel(SOURCE, "normalize", "const pointer, pointer, const pointer, sint32")(4, 128)
outgoing, incoming = (
    [
        cu.DeviceArray.map("int", part.tolist())
        for part in (np.append(0, matrix.sum(1).cumsum()), matrix.nonzero()[1])
    ]
    for matrix in (links, links.T)
)
for part in outgoing + incoming:
    cu.DistributeArray(part)
hubs, authorities, hub_sums, authority_sums = (cu.DeviceArray.map("float", [1] * N) for _ in range(4))
hub_total, authority_total = cu.DeviceArray("float", 1), cu.DeviceArray("float", 1)

expected_hubs = expected_authorities = np.ones(N)
for _ in range(ROUNDS):
    gather(*incoming, hubs, authority_sums, authority_total, N)
    gather(*outgoing, authorities, hub_sums, hub_total, N)
    normalize(authority_sums, authorities, authority_total, N)
    normalize(hub_sums, hubs, hub_total, N)
    hub_total[0] = authority_total[0] = 0.0
    expected_hubs, expected_authorities = (
        sums / sums.sum() for sums in (links @ expected_authorities, links.T @ expected_hubs)
    )

np.testing.assert_allclose([list(hubs), list(authorities)], [expected_hubs, expected_authorities], rtol=1e-4)
print(f"The best hub is node {np.argmax(list(hubs))}, and the best authority {np.argmax(list(authorities))}.")
