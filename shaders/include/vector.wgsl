// Vector loads and stores for a CPU driver, on which a workgroup is one subgroup and so one SIMD vector.
// Every address is uniform, and no load or store may be in a loop or a branch, or follow an early return.
// docs/tuning.md, "The vector backend", explains why each of these forms must stay as it is.
//
// The `#let` functions return WGSL text, because inlining WGSL functions takes time quadratic in their calls. They need
// LANE_TESTS first. Arrays have vec4f elements, and `index + offset` counts those.
enable subgroups;
#option LANES: number

#let LANE_VEC4S = LANES / 4
#let listItems = (count: number, getItem: (index: number) => string) => Array.from({ length: count }, (_, index) => getItem(index))
// Follows the declaration of `lane`, the subgroup_invocation_id.
#let LANE_TESTS = listItems(LANES, (k) => `let is_lane_${k} = lane == ${k};`).join('')
// Gives each lane its own uniform value. LLVM merges the chain of selects into one vector load or shuffle.
#let joinLanes = (getValue: (lane: number) => string) => listItems(LANES, getValue).reduce((chain, value, k) => `select(${chain}, ${value}, is_lane_${k})`)
// Declares `name`, whose lanes repeat `count` vec4s.
#let declareLanes = (name: string, count: number, getVec4: (index: number) => string) => `${listItems(count, (i) => `let ${name}_part_${i} = ${getVec4(i)};`).join('')} let ${name} = ${joinLanes((k) => `${name}_part_${(k >> 2) % count}[${k & 3}]`)};`
#let loadVector = (name: string, array: string, index: string, offset: number, count = LANE_VEC4S) => declareLanes(name, count, (i) => `${array}[${index} + ${offset + i}]`)
#let storeVector = (value: string, array: string, index: string, offset: number, count = LANE_VEC4S) => listItems(count, (i) => `${array}[${index} + ${offset + i}] = vec4f(${listItems(4, (k) => `subgroupBroadcast(${value}, ${4 * i + k})`)});`).join('')
// subgroupShuffleXor, which lavapipe compiles to a loop on all but 8 lanes of AVX2.
#let shuffleXor = (value: string, mask: number) => (mask ? joinLanes((k) => `subgroupBroadcast(${value}, ${k ^ mask})`) : value)
// A branch that is never entered, because `params.zero` is 0. LLVM must finish `values` before it, and cannot move their
// arithmetic after later loads. Jumping over it also lets an x86 core return to its op cache after a miss. `target` is any
// f32 in a writable buffer.
#let endBlock = (values: string[], target: string) => `if params.zero != 0 { ${target} = ${values.join(' + ')}; }`

// Returns `index`, in a form which tells LLVM that scaling it to bytes and adding a constant cannot overflow.
fn bound_index(index: u32) -> u32 {
  return index & 0x3ffffff;
}
