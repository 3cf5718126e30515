// The baselines that are compiled with -Ofast, which lets loops call the C library's vector functions.
#pragma once

namespace outspan::bench {

/// Writes `n` prices of calls, then `n` of puts.
void black_scholes(float* prices, const float* spot, const float* strike, const float* years, float rate,
                   float volatility, int n);

}  // namespace outspan::bench
