"""Prices European calls on several independent batches of spot prices: outspan python black_scholes.py"""

import math
import random
from statistics import NormalDist

import polyglot

SOURCE = """
__global__ void price(const double *spot, double *call, double strike, double rate, double volatility,
                      double years, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
    double spread = volatility * sqrt(years);
    double d = (log(spot[i] / strike) + rate * years) / spread + spread / 2;
    call[i] = spot[i] * normcdf(d) - strike * exp(-rate * years) * normcdf(d - spread);
  }
}"""
N, BATCHES = 30_000, 4
STRIKE, RATE, VOLATILITY, YEARS = 60, 0.08, 0.3, 1


def on_host(spot: float) -> float:
    normal, spread = NormalDist().cdf, VOLATILITY * math.sqrt(YEARS)
    upper = (math.log(spot / STRIKE) + (RATE + VOLATILITY**2 / 2) * YEARS) / spread
    return spot * normal(upper) - STRIKE * math.exp(-RATE * YEARS) * normal(upper - spread)


cu = polyglot.eval(language="controller", string="CU")
price = cu.buildkernel(SOURCE, "price", "const pointer, pointer, double, double, double, double, sint32")
spots = [cu.DeviceArray("double", N) for _ in range(BATCHES)]
calls = [cu.DeviceArray("double", N) for _ in range(BATCHES)]

random.seed(1)
for spot, call in zip(spots, calls, strict=True):
    for i in range(N):
        spot[i] = random.uniform(40, 80)
    price(8, 128)(spot, call, STRIKE, RATE, VOLATILITY, YEARS, N)

for spot, call in zip(spots, calls, strict=True):
    assert all(math.isclose(call[i], on_host(spot[i]), rel_tol=1e-10) for i in range(N))
print(f"At a spot price of {spots[0][0]:.2f}, the call is worth {calls[0][0]:.2f}.")
