func.func @main(%a: !top<f32[5000,3]>, %unused: !top<f32[n]>) -> !top<f32[3,3]> {
  %q, %r = top.qr %a : f32[5000,3] -> f32[5000,3], f32[3,3]
  return %r : !top<f32[3,3]>
}
