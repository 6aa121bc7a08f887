// The slow-time covariance of an ensemble x, over each block of points p:
//   partial_sums[block][j][i] = sum over p of x_i(p) * conj(x_j(p)) / peak^2
//
// Fast form: an invocation sums COLUMNS values of j, whose samples all invocations of its workgroup share.
#include "../include/ensemble.wgsl"
#option COLUMNS: number
#option THREADS: number

struct Params {
  points: u32,
  frames: u32,
  block_points: u32,
  // The index in `partial_sums` of this segment's first block.
  first_block: u32,
}

@group(0) @binding(1) var<storage, read_write> partial_sums: array<vec2f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  if thread.x >= params.frames {
    return;
  }
  let gain = 1 / peak;
#for j in COLUMNS
  let column_${j} = min(group.y * ${COLUMNS} + ${j}, params.frames - 1);
  var sum_${j} = vec2f();
#end
  for (var point = group.z * params.block_points; point < min((group.z + 1) * params.block_points, params.points); point++) {
    let sample = gain * load_frame(thread.x, point);
#for j in COLUMNS
    sum_${j} += multiply_conjugate(sample, gain * load_frame(column_${j}, point));
#end
  }
#for j in COLUMNS
  partial_sums[((params.first_block + group.z) * params.frames + column_${j}) * params.frames + thread.x] = sum_${j};
#end
}
