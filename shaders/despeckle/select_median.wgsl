// The median filter for large windows, stage 2:
//   output(p) = the level in the ROWS x COLUMNS window around p that has (ROWS * COLUMNS) / 2 taps ranked above it.
// Fast form: radix selection on bit planes, from the highest bit. Each pixel has a bit mask of its candidates, the taps
// that match the median's bits so far. The next bit is 1 if more than `rank` candidates have it set, which countOneBits
// counts for 32 taps at once. Each invocation computes RUN consecutive pixels of a column. A workgroup is one block
// wide, so all its invocations load the same words.
#include "../include/params.wgsl"
#include "include/bit_planes.wgsl"
#option RUN: number

#let WORD_COLUMNS = Math.ceil(COLUMNS / 16)
#let WORD_ROWS = Math.ceil((ROWS + RUN - 1) / 2)
// Multiplying a 16-bit column mask by this copies it to each row of word row y that is in pixel n's window.
#let getRowMultiplier = (n: number, y: number) => [1, 0x10000].reduce((sum, unit, k) => sum + (2 * y + k >= n && 2 * y + k < n + ROWS ? unit : 0), 0)

@group(0) @binding(1) var<storage, read_write> destination: array<f32>;
@group(0) @binding(2) var<storage> planes: array<u32>;

@compute @workgroup_size(16)
fn main(@builtin(local_invocation_index) block_column: u32, @builtin(workgroup_id) group: vec3u) {
  let corner = vec2i(group.xy) * vec2i(1, ${RUN / 2});
  // A bit count is independent of order, so the columns left of the window are replaced by those of the next block, and
  // no shift is needed.
  let wrapped = ((1u << block_column) - 1) * 0x10001;
#for x in WORD_COLUMNS
  let columns_${x} = (${(2 ** Math.min(COLUMNS - 16 * x, 16) - 1) * 0x10001}u << block_column) >> 16;
#end
#for n in RUN
  var level_${n} = 0u;
  // The number of candidates that rank above the median.
  var rank_${n} = ${(ROWS * COLUMNS) >> 1}u;
#for i in WORD_COLUMNS * WORD_ROWS
  var candidates_${n}_${i} = columns_${i % WORD_COLUMNS} * ${getRowMultiplier(n, Math.floor(i / WORD_COLUMNS))};
#end
#end

  for (var plane = params.plane_count - 1; plane >= 0; plane--) {
#for i in WORD_COLUMNS * WORD_ROWS
    let index_${i} = get_word_index(plane, corner + vec2i(${i % WORD_COLUMNS}, ${Math.floor(i / WORD_COLUMNS)}));
    let word_${i} = (planes[index_${i}] & ~wrapped) | (planes[index_${i} + 1] & wrapped);
#end
#for n in RUN
    var ones_${n} = 0u;
#for i in WORD_COLUMNS * WORD_ROWS
    ones_${n} += countOneBits(candidates_${n}_${i} & word_${i});
#end
    let flip_${n} = select(~0u, 0u, ones_${n} > rank_${n});
    rank_${n} -= ones_${n} & flip_${n};
    level_${n} = 2 * level_${n} + (~flip_${n} & 1);
#for i in WORD_COLUMNS * WORD_ROWS
    candidates_${n}_${i} &= word_${i} ^ flip_${n};
#end
#end
  }

  let position = corner * vec2i(16, 2) + vec2i(i32(block_column), 0);
#for n in RUN
  if all(position + vec2i(0, ${n}) < params.size) {
    destination[(position.y + ${n}) * params.size.x + position.x] = f32(level_${n}) / params.white_level;
  }
#end
}
