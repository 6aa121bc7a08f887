// The index of an invocation in a kernel that has one for each parameter. A large model needs several rows of workgroups.
#option THREADS: number

fn get_parameter_index(thread: vec3u, groups: vec3u) -> u32 {
  return thread.y * groups.x * ${THREADS} + thread.x;
}
