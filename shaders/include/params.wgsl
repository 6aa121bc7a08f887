// Every stage declares its own Params struct, and receives it here.
@group(0) @binding(0) var<uniform> params: Params;
