// What JAX has no form for. Each takes an f32[n,512] and an f32[96,512].

func.func @blocks(%x: !top<f32[n,512]>, %w: !top<f32[96,512]>) -> (!top<f32[n,512]>, !top<f32[96,512]>) {
  %0 = top.quantize %x : f32[n,512] -> q8_0[n,512]
  %1 = top.dequantize %0 : q8_0[n,512] -> f32[n,512]
  %2 = top.quantize %w : f32[96,512] -> q4_0[96,512]
  %3 = top.dequantize %2 : q4_0[96,512] -> f32[96,512]
  return %1, %3 : !top<f32[n,512]>, !top<f32[96,512]>
}

func.func @products(%x: !top<f32[n,512]>, %w: !top<f32[96,512]>) -> (!top<f32[n,96]>, !top<f32[n,96]>) {
  %rows = top.quantize %x : f32[n,512] -> q8_1[n,512]
  %bytes = top.quantize %w : f32[96,512] -> q8_0[96,512]
  %nibbles = top.quantize %w : f32[96,512] -> q4_0[96,512]
  %0 = top.quantized_dot %rows, %bytes : q8_1[n,512], q8_0[96,512] -> f32[n,96]
  %1 = top.quantized_dot %rows, %nibbles : q8_1[n,512], q4_0[96,512] -> f32[n,96]
  return %0, %1 : !top<f32[n,96]>, !top<f32[n,96]>
}
