// RUN: rm -rf %t && mkdir %t
// RUN: toptool run %s --entry make -o %t/in.safetensors
// RUN: toptool quantize %t/in.safetensors --type q4_0 -o %t/out.gguf 2>&1 | FileCheck %s
// CHECK-DAG: /5] arr_0: f32[2,32] becomes q4_0[2,32]
// CHECK-DAG: /5] arr_1: bf16[32,3] is kept
// CHECK-DAG: /5] arr_2: f32[32] is kept
// CHECK-DAG: /5] arr_3: i32[1,32] is kept
// CHECK-DAG: /5] arr_4: bool[2] becomes i8[2]
// CHECK:     Quantised 1 of 5 arrays

// RUN: toptool quantize --keep '*0' --transpose 'arr_[13]' %t/in.safetensors --type q8_0 \
// RUN:   -o %t/out.gguf 2>&1 | FileCheck %s --check-prefix=CHOSEN
// CHOSEN-DAG: arr_0: f32[2,32] is kept
// CHOSEN-DAG: arr_1: bf16[32,3] becomes q8_0[3,32]
// CHOSEN-DAG: arr_3: i32[1,32] becomes i32[32,1]

// RUN: toptool run %s --entry multiply --input 32xf32=127 --input 2x32xq8_0=0.49609375 \
// RUN:   | FileCheck %s --check-prefix=PRODUCT
// PRODUCT: f32[2] = [2016.125, 2016.125]

// RUN: not toptool quantize %t/in.safetensors --type q4_k -o %t/bad.gguf
// RUN: not toptool quantize %t/in.safetensors --type q8_0 -o %t/bad.npz 2>&1 | grep 'end in .gguf'
// RUN: not toptool quantize %t/in.safetensors --type q8_0 -o %t/bad.gguf --keep x 2>&1 \
// RUN:   | grep "no array's name matches 'x'"
// RUN: not toptool quantize %t/out.gguf --type q8_0 -o %t/bad.gguf --transpose arr_1 2>&1 \
// RUN:   | grep "cannot transpose 'arr_1', which is already q8_0"
// RUN: not ls %t/bad.*
func.func @make() -> (!top<f32[2,32]>, !top<bf16[32,3]>, !top<f32[32]>, !top<i32[1,32]>, !top<bool[2]>) {
  %0 = top.iota axis 1 : f32[2,32]
  %1 = top.iota axis 0 : bf16[32,3]
  %2 = top.iota axis 0 : f32[32]
  %3 = top.iota axis 1 : i32[1,32]
  %4 = top.iota axis 0 : i32[2]
  %5 = top.convert %4 : i32[2] -> bool[2]
  return %0, %1, %2, %3, %5 : !top<f32[2,32]>, !top<bf16[32,3]>, !top<f32[32]>, !top<i32[1,32]>, !top<bool[2]>
}

func.func @multiply(%x: !top<f32[k]>, %w: !top<q8_0[n,k]>) -> !top<f32[n]> {
  %0 = top.quantize %x : f32[k] -> q8_1[k]
  %1 = top.quantized_dot %0, %w : q8_1[k], q8_0[n,k] -> f32[n]
  return %1 : !top<f32[n]>
}
