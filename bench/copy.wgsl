// The adapter's peak memory bandwidth: a coalesced copy, in which adjacent threads access adjacent vectors.
@group(0) @binding(1) var<storage> source: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> destination: array<vec4f>;

const THREADS = 256u;
const ITERATIONS = 16u;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  for (var iteration = 0u; iteration < ITERATIONS; iteration++) {
    let index = (group.x * ITERATIONS + iteration) * THREADS + thread;
    destination[index] = source[index];
  }
}
