// A tree reduction of one value per invocation, with the `combine_values` of the including shader. The order is fixed,
// so the result is deterministic.
#option THREADS: number

var<workgroup> partial_results: array<vec4f, ${THREADS}>;

// Only thread 0 receives the complete result.
fn reduce_workgroup(thread: u32, value: vec4f) -> vec4f {
  partial_results[thread] = value;
  for (var span = ${THREADS / 2}u; span > 0; span /= 2) {
    workgroupBarrier();
    if thread < span {
      partial_results[thread] = combine_values(partial_results[thread], partial_results[thread + span]);
    }
  }
  return partial_results[thread];
}
