// Merges the per-workgroup (minimum, maximum) pairs that extrema.wgsl wrote.
@group(0) @binding(8) var<storage> extrema: array<vec2f>;

fn merge_extrema() -> vec2f {
  var bounds = extrema[0];
  for (var index = 1u; index < arrayLength(&extrema); index++) {
    bounds = vec2f(min(bounds.x, extrema[index].x), max(bounds.y, extrema[index].y));
  }
  return bounds;
}
