// One element of a probe, in the image plane: x is lateral and z is depth, in millimetres.
struct Element {
  centre: vec2f,
  normal: vec2f,
}

// Returns `point` in the element's coordinate frame: x along its face, y along its normal.
fn transform_to_element_frame(element: Element, point: vec2f) -> vec2f {
  let offset = point - element.centre;
  return vec2f(dot(offset, vec2f(element.normal.y, -element.normal.x)), dot(offset, element.normal));
}
