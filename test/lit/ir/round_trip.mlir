// Every op prints as it is written here, also after a trip through the generic form.
// RUN: grep -v '^ *//' %s | grep . > %t.expected
// RUN: toptool opt %s | diff %t.expected -
// RUN: toptool opt %s --mlir-print-op-generic | toptool opt - | diff %t.expected -

module {
  func.func @constants() {
    %0 = top.constant true : bool[]
    %1 = top.constant [[true, false], [false, false]] : bool[2,2]
    %2 = top.constant [-128, 127] : i8[2]
    %3 = top.constant [0, 18446744073709551615] : u64[2]
    %4 = top.constant [-9223372036854775808, 9223372036854775807] : i64[2]
    %5 = top.constant [0.1, -0.0, 1.0e-45, 3.4028235e+38, inf, -inf, nan, -nan, 0x7F800001] : f32[9]
    %6 = top.constant [0.1, 5.0e-324, 1.0e+100] : f64[3]
    %7 = top.constant [1.5, 65504.0] : f16[2]
    %8 = top.constant -2.0 : bf16[]
    %9 = top.constant [(1.0, -2.0), (nan, inf)] : c64[2]
    %10 = top.constant [] : f32[2,0]
    return
  }
  func.func @sizes(%arg0: !top<f32[n,m,"odd name","$k","it's \22"]> {top.name = "x"}) {
    %0 = top.size 2*n + 1 : i64[]
    %1 = top.size n floordiv 32 : i64[]
    %2 = top.size -n + 3 : i64[]
    %3 = top.iota axis 1 : i32[m*n,min(m, n),"odd name" + 1]
    return
  }
  func.func @elementwise(%arg0: !top<f32[n]>, %arg1: !top<u32[2]>) -> !top<c64[n]> {
    %0 = top.add %arg0, %arg0 : f32[n]
    %1 = top.lt %0, %arg0 : f32[n] -> bool[n]
    %2 = top.select %1, %0, %arg0 : bool[n], f32[n], f32[n]
    %3 = top.select %1, %1, %1 : bool[n]
    %4 = top.complex %2, %2 : f32[n] -> c64[n]
    %5 = top.convert %arg0 : f32[n] -> f16[n]
    %6 = top.bitcast %arg1 : u32[2] -> f64[]
    %7 = top.reduce_precision %arg0 exponent 5 mantissa 10 : f32[n] -> f32[n]
    %8 = top.barrier %4 : c64[n]
    return %8 : !top<c64[n]>
  }
  func.func @layout(%arg0: !top<f32[n,6]>, %arg1: !top<f32[]>) {
    %0 = top.broadcast %arg0 axes [2, 0] : f32[n,6] -> f32[6,4,n]
    %1 = top.reshape %arg0 : f32[n,6] -> f32[2*n,3]
    %2 = top.transpose %arg0 [1, 0] : f32[n,6] -> f32[6,n]
    %3 = top.reverse %arg0 axes [0] : f32[n,6] -> f32[n,6]
    %4 = top.slice %arg0 from [1, 0] to [n, 5] by [1, 2] : f32[n,6] -> f32[n - 1,3]
    %5 = top.pad %arg0, %arg1 low [1, -1] high [n, 0] interior [0, 1] : f32[n,6], f32[] -> f32[2*n + 1,10]
    %6 = top.concatenate %arg0, %arg0 axis 0 : f32[n,6], f32[n,6] -> f32[2*n,6]
    %7 = top.windows %arg0 strides [1, 2] dilations [1, 1] : f32[n,6] -> f32[n - 2,3,3,2]
    %8 = top.overlap_add %7 strides [1, 2] dilations [1, 1] : f32[n - 2,3,3,2] -> f32[n,6]
    return
  }
  func.func @indexing(%arg0: !top<f32[5,3]>, %arg1: !top<i32[]>, %arg2: !top<i64[n,1]>, %arg3: !top<u8[5,1]>) {
    %0 = top.dynamic_slice %arg0[%arg1, %arg1] : f32[5,3] at(i32[], i32[]) -> f32[2,3]
    %1 = top.dynamic_update_slice %arg0[%arg1, %arg1], %0 : f32[5,3] at(i32[], i32[]), f32[2,3]
    %2 = top.gather %arg0[%arg2] <window [1] collapsed [0] indexed [0]> : f32[5,3], i64[n,1] -> f32[n,3]
    %3 = top.gather %arg0[%arg3] <collapsed [1] operand_batch [0] index_batch [0] indexed [1]> : f32[5,3], u8[5,1] -> f32[5]
    %4 = top.scatter add %arg0[%arg2], %2 <window [1] collapsed [0] indexed [0]> unique : f32[5,3], i64[n,1], f32[n,3]
    %5 = top.scatter_with(%arg0) [%arg2] (%2) <window [1] collapsed [0] indexed [0]> : (f32[5,3]), i64[n,1], (f32[n,3]) -> f32[5,3] (%arg4: f32[], %arg5: f32[]) {
      %6 = top.sub %arg4, %arg5 : f32[]
      top.yield %6 : f32[]
    }
    return
  }
  func.func @reductions(%arg0: !top<f32[n,3]>, %arg1: !top<f32[]>) {
    %0 = top.reduce max %arg0 axes [1] first_wins : f32[n,3] -> f32[n]
    %1 = top.cumulative logaddexp %arg0 axis 0 reverse : f32[n,3]
    %2 = top.reduce_with(%arg0) init(%arg1) axes [0] : (f32[n,3]), (f32[]) -> f32[3] (%arg2: f32[], %arg3: f32[]) {
      top.yield %arg3 : f32[]
    }
    %3 = top.sort %arg0 axis 0 : f32[n,3] -> f32[n,3] (%arg2: f32[], %arg3: f32[]) {
      %4 = top.lt %arg2, %arg3 : f32[] -> bool[]
      top.yield %4 : bool[]
    }
    return
  }
  func.func @linear_algebra(%arg0: !top<f32[b,3,3]>, %arg1: !top<f32[1,b,9,2]>, %arg2: !top<f32[1,3,2,4]>) {
    %0 = top.dot_general %arg0, %arg0 contract [2] with [1] batch [0] with [0] : f32[b,3,3], f32[b,3,3] -> f32[b,3,3]
    %1 = top.dot_general %arg0, %arg0 contract [0, 1] with [0, 2] : f32[b,3,3], f32[b,3,3] -> f32[3,3]
    %2 = top.convolution %arg1, %arg2 strides [2] dilations [1] : f32[1,b,9,2], f32[1,3,2,4] -> f32[1,b,4,4]
    %3 = top.fft rfft %arg0 : f32[b,3,3] -> c64[b,3,2]
    %4 = top.cholesky %arg0 : f32[b,3,3]
    %5 = top.triangular_solve %4, %arg0 {lower} : f32[b,3,3], f32[b,3,3]
    return
  }
  func.func @control(%arg0: !top<f32[n,3]>, %arg1: !top<f32[3]>, %arg2: !top<bool[]>) {
    %0:2 = top.scan n reverse carry(%arg3 = %arg1 : f32[3]) over(%arg4 = %arg0 : f32[n,3]) -> f32[3], f32[n,3] {
      top.yield %arg4, %arg3 : f32[3], f32[3]
    }
    top.scan 2*n attributes {note} {
      top.host_call "tick"() "" : () -> ()
      top.yield
    }
    %1 = top.empty_stack : stack<f32[3]>
    %2 = top.while (%arg3 = %1 : stack<f32[3]>) {
      top.yield %arg2 : bool[]
    } do (%arg3: stack<f32[3]>) {
      %4 = top.push %arg3, %arg1 : stack<f32[3]>
      top.yield %4 : stack<f32[3]>
    }
    %3 = top.cond %arg2 : bool[] -> f32[3] case 0 {
      %4 = func.call @top_of(%2) : (!top.stack<f32[3]>) -> !top<f32[3]>
      top.yield %4 : f32[3]
    } case 1 {
      %4 = top.host_call pure "draw"(%arg1) "seed=1" : (f32[3]) -> (f32[3])
      top.yield %4 : f32[3]
    }
    return
  }
  func.func private @top_of(%arg0: !top.stack<f32[3]>) -> !top<f32[3]> {
    %rest, %element = top.pop %arg0 : stack<f32[3]>
    return %element : !top<f32[3]>
  }
}
