// The beamformers that need one pass over a point's N delayed samples x_i. Each defines `start_sums(N)`,
// `accumulate_sample(x_i)` and `finish_sums(N) -> vec2f`. Zeros before and after the samples have no effect.
#include "analytic.wgsl"
#option METHOD: 'dmas' | 'bdmas' | 'gcf'
// Only `gcf` reads this.
#option BINS: number

#if METHOD === 'dmas'
#include "running_sums/delay_multiply_sum.wgsl"
#end
#if METHOD === 'bdmas'
#include "running_sums/baseband_multiply_sum.wgsl"
#end
#if METHOD === 'gcf'
#include "running_sums/generalized_coherence.wgsl"
#end
