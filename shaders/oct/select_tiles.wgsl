// Selects each frame's k lowest-scoring tiles, where k = max(floor(selected_fraction * candidate count), 1). Tiles with
// a standard deviation under 0.5 grey levels are candidates only if the frame has no other usable tile.
//
// Fast form: instead of sorting, a binary search over the 31 value bits finds the kth score. Non-negative floats sort
// as their bit patterns do. A workgroup processes one frame.
#include "include/tiles.wgsl"
#option THREADS: number

@group(0) @binding(1) var<storage, read_write> selected: array<u32>;
@group(0) @binding(2) var<storage> scores: array<u32>;

var<workgroup> counts: array<atomic<u32>, 34>;

// Returns the number of scores under `limit`. Each `iteration` has a separate counter, so none needs clearing.
fn count_scores_below(frame: u32, thread: u32, iteration: u32, limit: u32) -> u32 {
  var count = 0u;
  for (var tile = thread; tile < count_tiles(); tile += ${THREADS}) {
    count += u32(scores[frame * count_tiles() + tile] < limit);
  }
  atomicAdd(&counts[iteration], count);
  workgroupBarrier();
  return atomicLoad(&counts[iteration]);
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let noisy_count = count_scores_below(group.x, thread, 32, bitcast<u32>(f32(LOW_VARIANCE_SCORE)));
  let usable_count = count_scores_below(group.x, thread, 33, bitcast<u32>(f32(UNUSABLE_SCORE)));
  let selected_count = max(u32(params.selected_fraction * f32(select(usable_count, noisy_count, noisy_count > 0))), 1);
  var max_selected_score = 0u;
  for (var iteration = 0u; iteration < 31; iteration++) {
    let candidate = max_selected_score | (0x40000000u >> iteration);
    max_selected_score = select(max_selected_score, candidate, count_scores_below(group.x, thread, iteration, candidate) < selected_count);
  }
  for (var tile = group.x * count_tiles() + thread; tile < (group.x + 1) * count_tiles(); tile += ${THREADS}) {
    selected[tile] = u32(usable_count > 0 && scores[tile] <= max_selected_score);
  }
}
