// The forms that only larger arrays get. test/codegen/forms.cpp checks their values.
// RUN: toptool compile %s --arch x86-64-v3 --emit kernels | FileCheck %s
// RUN: toptool compile %s --arch x86-64-v3 --print-after=choose-forms -o %t 2>&1 | FileCheck %s --check-prefix=OPS

// OPS-LABEL: @median
// OPS:       top.host_call pure "top.sort"({{.*}}) "n 500 501"
func.func @median(%x: !top<f32[1001]>) -> !top<f32[1]> {
  %0 = top.sort %x axis 0 : f32[1001] -> f32[1001] (%a: f32[], %b: f32[]) {
    %less = top.lt %a, %b : f32[] -> bool[]
    %number = top.eq %a, %a : f32[] -> bool[]
    %nan = top.ne %b, %b : f32[] -> bool[]
    %last = top.and %number, %nan : bool[]
    %before = top.or %less, %last : bool[]
    top.yield %before : bool[]
  }
  %1 = top.slice %0 from [500] to [501] by [1] : f32[1001] -> f32[1]
  return %1 : !top<f32[1]>
}

// Only the leading elements are kept.
// OPS-LABEL: @best
// OPS:       "top.sort"({{.*}}) "N 0 5" : (i32[8,9000]) -> (i64[8,5], u8[0])
func.func @best(%x: !top<f32[8,9000]>) -> (!top<f32[8,5]>, !top<i64[8,5]>) {
  %values, %positions = top.top_k 5 of %x axis 1 : f32[8,9000] -> f32[8,5], i64[8,5]
  return %values, %positions : !top<f32[8,5]>, !top<i64[8,5]>
}

// Each phase meets a quarter of the kernel.
// CHECK-LABEL:   entry transposed_convolution
// CHECK-COUNT-4: contract [16,16,24,2,2,32]
// CHECK-NOT:     contract
func.func @transposed_convolution(%x: !top<f32[1,1,16,16,32]>, %k: !top<f32[1,4,4,32,24]>) -> !top<f32[1,1,32,32,24]> {
  %zero = top.constant 0.0 : f32[]
  %0 = top.pad %x, %zero low [0, 0, 2, 2, 0] high [0, 0, 2, 2, 0] interior [0, 0, 1, 1, 0] : f32[1,1,16,16,32], f32[] -> f32[1,1,35,35,32]
  %1 = top.convolution %0, %k strides [1, 1] dilations [1, 1] : f32[1,1,35,35,32], f32[1,4,4,32,24] -> f32[1,1,32,32,24]
  return %1 : !top<f32[1,1,32,32,24]>
}

// Without an instruction for bytes, a word holds two of K.
// CHECK-LABEL: entry bytes
// CHECK:       contract [64,64,48]
func.func @bytes(%a: !top<i8[64,96]>, %b: !top<u8[96,64]>) -> !top<i32[64,64]> {
  %0 = top.convert %a : i8[64,96] -> i32[64,96]
  %1 = top.convert %b : u8[96,64] -> i32[96,64]
  %2 = top.dot_general %0, %1 contract [1] with [0] : i32[64,96], i32[96,64] -> i32[64,64]
  return %2 : !top<i32[64,64]>
}

// The scores pass from product to product within one tile, whatever order the program has them in.
// CHECK-LABEL: entry grouped_attention
// CHECK:       local {{.*}}: f32[2,512,4,512]
// CHECK:       contract [2,512,4,512,32]
// CHECK-NOT:   = kernel
// CHECK:       contract [2,512,4,32,512]
func.func @grouped_attention(%q: !top<f32[512,2,4,32]>, %k: !top<f32[512,2,32]>, %v: !top<f32[512,2,32]>) -> !top<f32[2,32,4,512]> {
  %0 = top.dot_general %q, %k contract [3] with [2] batch [1] with [1] : f32[512,2,4,32], f32[512,2,32] -> f32[2,512,4,512]
  %1 = top.transpose %0 [2, 0, 1, 3] : f32[2,512,4,512] -> f32[4,2,512,512]
  %2 = top.exp %1 : f32[4,2,512,512]
  %3 = top.dot_general %v, %2 contract [0] with [3] batch [1] with [1] : f32[512,2,32], f32[4,2,512,512] -> f32[2,32,4,512]
  return %3 : !top<f32[2,32,4,512]>
}

// OPS-LABEL: @many_small
// OPS-NOT:   host_call
// OPS:       top.while
func.func @many_small(%a: !top<f32[100,3,3]>) -> !top<f32[100,3]> {
  %u, %s, %vh = top.svd %a : f32[100,3,3] -> f32[100,3,3], f32[100,3], f32[100,3,3]
  return %s : !top<f32[100,3]>
}

// The tanh is not kept across the running extrema, but computed again from the argument.
// CHECK-LABEL:   entry late_use
// CHECK-COUNT-2: = tanh
func.func @late_use(%x: !top<f32[1000,1000]>) -> !top<f32[1000,1000]> {
  %0 = top.mul %x, %x : f32[1000,1000]
  %1 = top.tanh %0 : f32[1000,1000]
  %2 = top.cumulative max %1 axis 0 : f32[1000,1000]
  %3 = top.cumulative max %2 axis 1 : f32[1000,1000]
  %4 = top.cumulative min %3 axis 0 : f32[1000,1000]
  %5 = top.mul %4, %1 : f32[1000,1000]
  return %5 : !top<f32[1000,1000]>
}

// A result of symbolic size may be huge, so it gets no copy for each task.
// OPS-LABEL: @histogram
// OPS-NOT:   top.reduce add
// OPS:       return
func.func @histogram(%x: !top<f32[n]>, %at: !top<i32[2000000,1]>, %u: !top<f32[2000000]>) -> !top<f32[n]> {
  %0 = top.scatter add %x[%at], %u <collapsed [0] indexed [0]> : f32[n], i32[2000000,1], f32[2000000]
  return %0 : !top<f32[n]>
}

// Both products read one set of panels, made before the loop.
// OPS-LABEL: @shared_weight
// OPS:       top.scan
// OPS:       top.transpose %[[PANELS:[0-9]+]] [0, 2, 1, 3]
// OPS:       top.transpose %[[PANELS]] [0, 2, 1, 3]
func.func @shared_weight(%x: !top<f32[32,256]>, %w: !top<f32[256,256]>) -> !top<f32[32,256]> {
  %0 = top.scan 9 carry(%c = %x : f32[32,256]) -> f32[32,256] {
    %1 = top.dot_general %c, %w contract [1] with [1] : f32[32,256], f32[256,256] -> f32[32,256]
    %2 = top.dot_general %1, %w contract [1] with [1] : f32[32,256], f32[256,256] -> f32[32,256]
    top.yield %2 : f32[32,256]
  }
  return %0 : !top<f32[32,256]>
}
