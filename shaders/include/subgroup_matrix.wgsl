// Square f16 subgroup matrices with f32 sums. Include this first: `enable` must precede all declarations.
#option SIZE: number
#option SUBGROUPS: number
#option MAX_SUBGROUP_SIZE: number

#include "enable_f16.wgsl"
enable subgroups;
enable chromium_experimental_subgroup_matrix;
// Offsets depend on subgroup_id, which the compiler treats as non-uniform although it is uniform within a subgroup.
diagnostic(off, chromium.subgroup_matrix_uniformity);

// A device may run subgroups smaller than MAX_SUBGROUP_SIZE. Subgroups whose index is SUBGROUPS or more then skip the
// matrix operations.
#let THREADS = SUBGROUPS * MAX_SUBGROUP_SIZE

alias Left = subgroup_matrix_left<f16, ${SIZE}, ${SIZE}>;
alias Right = subgroup_matrix_right<f16, ${SIZE}, ${SIZE}>;
alias Sums = subgroup_matrix_result<f32, ${SIZE}, ${SIZE}>;
