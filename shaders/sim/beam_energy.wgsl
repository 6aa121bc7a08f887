// The pulse energy of one transmit at each point p of a grid in the image plane:
//   field(p) = sqrt(sum over f of energies[f] * |sum over e of weight_e * exp(-2 pi i f delay_e) * G_e(p, f)|^2)
// where f is frequency, e is an emitter, and G is the element response of include/element_response.wgsl.
#include "include/element_response.wgsl"
#option THREADS: number

struct Emitter {
  element: u32,
  delay_us: f32,
  weight: f32,
}

struct Params {
  physics: Physics,
  origin: vec2f,
  pixel_mm: f32,
  rows: u32,
  first_column: u32,
  first_mhz: f32,
  step_mhz: f32,
}

@group(0) @binding(3) var<storage> emitters: array<Emitter>;
// The pulse's energy at each frequency, over that frequency squared. Its length is a multiple of RUN.
@group(0) @binding(4) var<storage> energies: array<f32>;
// [column][row] of (field, 0): complex, so that the B-mode display kernels can read it.
@group(0) @binding(5) var<storage, read_write> field: array<vec2f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  if thread.x >= params.rows {
    return;
  }
  let column = params.first_column + group.y;
  let point = params.origin + vec2f(f32(column), f32(thread.x)) * params.pixel_mm;
  // A delay that all emitters share does not change the energy. This one minimizes the phase magnitudes.
  let reference_us = length(point) * params.physics.slowness;

  var energy = 0.0;
  for (var first = 0u; first < arrayLength(&energies); first += ${RUN}) {
#for f in RUN
    var pressure_${f} = vec2f();
#end
    for (var index = 0u; index < arrayLength(&emitters); index++) {
      let emitter = emitters[index];
      let response = compute_element_response(
        elements[emitter.element], vec3f(point.x, 0, point.y), reference_us - emitter.delay_us,
        params.first_mhz + f32(first) * params.step_mhz, params.step_mhz);
#for f in RUN
      pressure_${f} += emitter.weight * response[${f}];
#end
    }
#for f in RUN
    energy += energies[first + ${f}] * dot(pressure_${f}, pressure_${f});
#end
  }
  field[column * params.rows + thread.x] = vec2f(sqrt(energy), 0);
}
