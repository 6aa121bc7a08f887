// One Adam update of every master weight w, with gradient g and update count t:
//   m = beta1 m + (1 - beta1) g,  v = beta2 v + (1 - beta2) g^2
//   w -= learning_rate * m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + epsilon)
// With DEFERRING, weights marked in `deferred` use Muon instead: their steps are written to `steps`, and
// matrix_product.wgsl orthogonalises and applies them.
#include "../include/params.wgsl"
#include "include/parameter_index.wgsl"
#include "include/train_state.wgsl"
#option DEFERRING: boolean

struct Params {
  betas: vec2f,
  epsilon: f32,
  count: u32,
}

@group(0) @binding(1) var<storage, read_write> weights: array<f32>;
// Running means of the gradient and of its square.
@group(0) @binding(2) var<storage, read_write> moments: array<vec2f>;
@group(0) @binding(3) var<storage> gradient: array<f32>;
@group(0) @binding(4) var<storage> state: TrainState;
#if DEFERRING
@group(0) @binding(5) var<storage, read_write> steps: array<f32>;
@group(0) @binding(6) var<storage> deferred: array<u32>;
#end

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let index = get_parameter_index(thread, groups);
  if index >= params.count || state.skipped != 0 {
    return;
  }
  let weight_gradient = gradient[index];
  let moment = params.betas * moments[index] + (1 - params.betas) * vec2f(weight_gradient, weight_gradient * weight_gradient);
  moments[index] = moment;
  let unbiased = moment / (1 - pow(params.betas, vec2f(f32(state.updates))));
#if DEFERRING
  if deferred[index] != 0 {
    // Nesterov's momentum.
    steps[index] = mix(weight_gradient, moment.x, params.betas.x);
    // Weight decay. Orthogonal steps have a constant norm, so without it the weights would grow without bound.
    weights[index] *= 1 - 0.05 * state.learning_rate;
    return;
  }
#end
  weights[index] -= state.learning_rate * unbiased.x / (sqrt(unbiased.y) + params.epsilon);
}
