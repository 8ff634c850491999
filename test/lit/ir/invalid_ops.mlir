// RUN: toptool opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !top<f32[2]>, %y: !top<f32[3]>) {
  // expected-error @+1 {{add: f32[2] and f32[3] differ in shape}}
  %0 = top.add %x, %y : f32[2], f32[3]
  return
}
// -----
func.func @f(%x: !top<f32[n]>, %y: !top<f32[m]>) {
  // expected-error @+1 {{add: f32[n] and f32[m] differ in shape}}
  %0 = top.add %x, %y : f32[n], f32[m]
  return
}
// -----
func.func @f(%x: !top<f32[2]>, %y: !top<f64[2]>) {
  // expected-error @+1 {{mul: f32[2] and f64[2] differ in dtype}}
  %0 = top.mul %x, %y : f32[2], f64[2]
  return
}
// -----
func.func @f(%x: !top<i32[2]>) {
  // expected-error @+1 {{sin: takes floating-point or complex arrays, but got i32[2]}}
  %0 = top.sin %x : i32[2]
  return
}
// -----
func.func @f(%x: !top<f32[2]>) {
  // expected-error @+1 {{add: takes 2 operand(s), but got 1}}
  %0 = top.add %x : f32[2]
  return
}
// -----
func.func @f(%x: !top<f32[2]>) {
  // expected-error @+1 {{lt: the result must be bool[2], but is f32[2]}}
  %0 = top.lt %x, %x : f32[2]
  return
}
// -----
func.func @f(%x: !top<f32[2]>) {
  // expected-error @+1 {{select: the condition must be bool[2], but is f32[2]}}
  %0 = top.select %x, %x, %x : f32[2]
  return
}
// -----
func.func @f(%x: !top<f16[2]>) {
  // expected-error @+1 {{complex: takes f32 or f64 arrays, but got f16[2]}}
  %0 = top.complex %x, %x : f16[2] -> c64[2]
  return
}
// -----
func.func @f(%x: !top<f32[2]>) {
  // expected-error @+1 {{convert: the result must be i32[2], but is i32[3]}}
  %0 = top.convert %x : f32[2] -> i32[3]
  return
}
// -----
func.func @f(%x: !top<u8[3]>) {
  // expected-error @+1 {{bitcast: u8[3] needs a last axis of 4 to become f32}}
  %0 = top.bitcast %x : u8[3] -> f32[]
  return
}
// -----
func.func @f(%x: !top<u8[3]>) {
  // expected-error @+1 {{bitcast: cannot reinterpret u8[3] as bool}}
  %0 = top.bitcast %x : u8[3] -> bool[3]
  return
}
// -----
func.func @f(%x: !top<f32[]>) {
  // expected-error @+1 {{no format has 0 exponent and 3 mantissa bits}}
  %0 = top.reduce_precision %x exponent 0 mantissa 3 : f32[] -> f32[]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{iota: axis -1 is out of range for i32[3]}}
  %0 = top.iota axis -1 : i32[3]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{i32[-3] has a negative size}}
  %0 = top.iota axis 0 : i32[-3]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{i32[0,4294967296,4294967296] is too large}}
  %0 = top.iota axis 0 : i32[0,4294967296,4294967296]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{expected a size}}
  %0 = top.iota axis 0 : i32[99999999999999999999]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{expected a type such as f32[2,3], but got 'i7'}}
  %0 = top.iota axis 0 : i7[3]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{size: the result must be i64[], but is i32[]}}
  %0 = top.size 3 : i32[]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{constant: 128 is not a value of i8}}
  %0 = top.constant 128 : i8[]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{constant: -1 is not a value of u8}}
  %0 = top.constant -1 : u8[]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{constant: 1.5 is not a value of i32}}
  %0 = top.constant 1.5 : i32[]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{constant: elements of shape [2] do not fill i32[3]}}
  %0 = top.constant [1, 2] : i32[3]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{constant: the rows are ragged}}
  %0 = top.constant [[1, 2], [3]] : i32[2,2]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{constant: the rows are ragged}}
  %0 = top.constant [1, [2]] : i32[2]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{constant: the elements of c64[] are pairs}}
  %0 = top.constant 1.0 : c64[]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{needs 0x and then 8000000000000 hexadecimal digits}}
  %0 = top.constant "0x00" : f32[1000000000000]
  return
}
// -----
func.func @f(%x: !top<f32[n]>) {
  // expected-error @+1 {{constant: f32[n] is not an array of static shape}}
  %0 = top.constant 1.0 : f32[n]
  return
}
// -----
func.func @f() {
  // expected-error @+1 {{constant: the value must be a dense tensor of a supported dtype}}
  %0 = "top.constant"() <{value = dense<1> : tensor<2xi3>}> : () -> !top<i8[2]>
  return
}
// -----
func.func @f(%x: !top<f32[2]>) {
  // expected-error @+1 {{broadcast: cannot broadcast f32[2] to [3]: 2 != 3}}
  %0 = top.broadcast %x axes [0] : f32[2] -> f32[3]
  return
}
// -----
func.func @f(%x: !top<f32[1,1]>) {
  // expected-error @+1 {{broadcast: axis 0 of f32[3,3] is repeated in [0, 0]}}
  %0 = top.broadcast %x axes [0, 0] : f32[1,1] -> f32[3,3]
  return
}
// -----
func.func @f(%x: !top<f32[n]>) {
  // expected-error @+1 {{reshape: cannot reshape f32[n] to [n + 1]}}
  %0 = top.reshape %x : f32[n] -> f32[n + 1]
  return
}
// -----
func.func @f(%x: !top<f32[2,3]>) {
  // expected-error @+1 {{transpose: f32[2,3] needs 2 axes, but got 1}}
  %0 = top.transpose %x [0] : f32[2,3] -> f32[2]
  return
}
// -----
func.func @f(%x: !top<f32[2]>) {
  // expected-error @+1 {{reverse: axis 1 is out of range for f32[2]}}
  %0 = top.reverse %x axes [1] : f32[2] -> f32[2]
  return
}
// -----
func.func @f(%x: !top<f32[n]>) {
  // expected-error @+1 {{slice: [0] to [n + 1] is not a range within f32[n]}}
  %0 = top.slice %x from [0] to [n + 1] by [1] : f32[n] -> f32[n + 1]
  return
}
// -----
func.func @f(%x: !top<f32[4]>) {
  // expected-error @+1 {{slice: strides must be at least 1, but got [0]}}
  %0 = top.slice %x from [0] to [4] by [0] : f32[4] -> f32[4]
  return
}
// -----
func.func @f(%x: !top<f32[4]>, %z: !top<f32[]>) {
  // expected-error @+1 {{pad: f32[-1] has a negative size}}
  %0 = top.pad %x, %z low [-3] high [-2] interior [0] : f32[4], f32[] -> f32[0]
  return
}
// -----
func.func @f(%x: !top<f32[4]>, %z: !top<f32[]>) {
  // expected-error @+1 {{pad: interior paddings must be at least 0, but got [-1]}}
  %0 = top.pad %x, %z low [0] high [0] interior [-1] : f32[4], f32[] -> f32[1]
  return
}
// -----
func.func @f(%x: !top<f32[4]>) {
  // expected-error @+1 {{pad: the fill must be f32[], but is f32[4]}}
  %0 = top.pad %x, %x low [0] high [0] interior [0] : f32[4], f32[4] -> f32[4]
  return
}
// -----
func.func @f(%x: !top<f32[2,3]>, %y: !top<f32[2,4]>) {
  // expected-error @+1 {{concatenate: cannot join f32[2,3] and f32[2,4] along axis 0: 3 != 4}}
  %0 = top.concatenate %x, %y axis 0 : f32[2,3], f32[2,4] -> f32[4,3]
  return
}
// -----
func.func @f(%x: !top<f32[5]>) {
  // expected-error @+1 {{windows: the result must be f32[2,2], but is f32[3,2]}}
  %0 = top.windows %x strides [2] dilations [1] : f32[5] -> f32[3,2]
  return
}
// -----
func.func @f(%x: !top<f32[3,2]>) {
  // expected-error @+1 {{overlap_add: the input must be f32[2,2], but is f32[3,2]}}
  %0 = top.overlap_add %x strides [2] dilations [1] : f32[3,2] -> f32[5]
  return
}
// -----
func.func @f(%x: !top<f32[3]>, %i: !top<i32[]>) {
  // expected-error @+1 {{dynamic_slice: a window of [4] does not fit in f32[3]}}
  %0 = top.dynamic_slice %x[%i] : f32[3] at(i32[]) -> f32[4]
  return
}
// -----
func.func @f(%x: !top<f32[3]>, %i: !top<f32[]>) {
  // expected-error @+1 {{a start must be an integer, but got f32[]}}
  %0 = top.dynamic_update_slice %x[%i], %x : f32[3] at(f32[]), f32[3]
  return
}
// -----
func.func @f(%x: !top<f32[3]>, %i: !top<i32[4,2]>) {
  // expected-error @+1 {{gather: indices into axes [0] need a last axis of 1, but got i32[4,2]}}
  %0 = top.gather %x[%i] <collapsed [0] indexed [0]> : f32[3], i32[4,2] -> f32[4]
  return
}
// -----
func.func @f(%x: !top<f32[3]>, %i: !top<i32[4,1]>) {
  // expected-error @+1 {{gather: axis 7 is out of range for f32[4,1]}}
  %0 = top.gather %x[%i] <window [7] indexed [0]> : f32[3], i32[4,1] -> f32[4,1]
  return
}
// -----
func.func @f(%x: !top<f32[0]>, %i: !top<i32[4,1]>) {
  // expected-error @+1 {{gather: cannot take an element from the empty axis 0 of f32[0]}}
  %0 = top.gather %x[%i] <collapsed [0] indexed [0]> : f32[0], i32[4,1] -> f32[4]
  return
}
// -----
func.func @f(%x: !top<f32[3,5]>, %i: !top<i32[4,1]>) {
  // expected-error @+1 {{gather: cannot batch f32[3,5] with i32[4,1]: 3 != 4}}
  %0 = top.gather %x[%i] <collapsed [1] operand_batch [0] index_batch [0] indexed [1]> : f32[3,5], i32[4,1] -> f32[4]
  return
}
// -----
func.func @f(%x: !top<f32[3]>, %i: !top<i32[4,1]>) {
  // expected-error @+1 {{scatter: the update must be f32[4], but is f32[3]}}
  %0 = top.scatter add %x[%i], %x <collapsed [0] indexed [0]> : f32[3], i32[4,1], f32[3]
  return
}
// -----
func.func @f(%x: !top<f32[3]>) {
  // expected-error @+1 {{reduce: `all` combines bool or integer elements, but got f32[3]}}
  %0 = top.reduce all %x axes [0] : f32[3] -> f32[]
  return
}
// -----
func.func @f(%x: !top<f32[2,3]>) {
  // expected-error @+1 {{reduce: axes must ascend, but got [1, 0]}}
  %0 = top.reduce add %x axes [1, 0] : f32[2,3] -> f32[]
  return
}
// -----
func.func @f(%x: !top<f32[3]>) {
  // expected-error @+1 {{cumulative: only a scatter can `set`}}
  %0 = top.cumulative set %x axis 0 : f32[3]
  return
}
// -----
func.func @f(%x: !top<f32[64,3]>, %y: !top<f32[4,1]>) {
  // expected-error @+1 {{dot_general: cannot contract f32[64,3] with f32[4,1]: 3 != 4}}
  %0 = top.dot_general %x, %y contract [1] with [0] : f32[64,3], f32[4,1] -> f32[64,1]
  return
}
// -----
func.func @f(%x: !top<f32[3]>) {
  // expected-error @+1 {{dot_general: axis 0 of f32[3] is repeated}}
  %0 = top.dot_general %x, %x contract [0] with [0] batch [0] with [0] : f32[3], f32[3] -> f32[3]
  return
}
// -----
func.func @f(%x: !top<f32[1,1,9,2]>, %k: !top<f32[1,3,5,4]>) {
  // expected-error @+1 {{differ in input channels: 2 != 5}}
  %0 = top.convolution %x, %k strides [1] dilations [1] : f32[1,1,9,2], f32[1,3,5,4] -> f32[1,1,7,4]
  return
}
// -----
func.func @f(%x: !top<c64[3]>) {
  // expected-error @+1 {{fft: a signal of length 8 has 5 frequencies, but got c64[3]}}
  %0 = top.fft irfft %x : c64[3] -> f32[8]
  return
}
// -----
func.func @f(%x: !top<f32[2,3]>) {
  // expected-error @+1 {{cholesky: expected a square matrix, but got f32[2,3]}}
  %0 = top.cholesky %x : f32[2,3]
  return
}
// -----
func.func @f(%a: !top<f32[2,2]>, %b: !top<f32[3,1]>) {
  // expected-error @+1 {{triangular_solve: cannot solve f32[2,2] for f32[3,1]}}
  %0 = top.triangular_solve %a, %b : f32[2,2], f32[3,1]
  return
}
// -----
func.func @f(%x: !top<f32[3]>, %p: !top<bool[]>) {
  // expected-error @+1 {{sort: the body may use only its arguments and constants, but captures a bool[]}}
  %0 = top.sort %x axis 0 : f32[3] -> f32[3] (%a: f32[], %b: f32[]) {
    top.yield %p : bool[]
  }
  return
}
// -----
func.func @f(%x: !top<f32[3]>) {
  // expected-error @+1 {{sort: expected region arguments (f32[], f32[]), but got (f32[])}}
  %0 = top.sort %x axis 0 : f32[3] -> f32[3] (%a: f32[]) {
    top.yield %a : f32[]
  }
  return
}
// -----
func.func @f(%x: !top<f32[3]>, %z: !top<f32[]>) {
  // expected-error @+1 {{reduce_with: the body must be elementwise on scalars, but has top.iota giving (f32[2])}}
  %0 = top.reduce_with(%x) init(%z) axes [0] : (f32[3]), (f32[]) -> f32[] (%a: f32[], %b: f32[]) {
    %c = top.iota axis 0 : f32[2]
    top.yield %a : f32[]
  }
  return
}
// -----
func.func @f(%x: !top<f32[3]>) {
  // expected-error @+1 {{scan: cannot take 4 steps over f32[3]}}
  %0 = top.scan 4 over(%a = %x : f32[3]) -> f32[4] {
    top.yield %a : f32[]
  }
  return
}
// -----
func.func @f(%x: !top<f32[]>, %y: !top<f64[]>) {
  // expected-error @+1 {{scan: yielded carry 0 must be f32[], but is f64[]}}
  %0 = top.scan 4 carry(%a = %x : f32[]) -> f32[] {
    top.yield %y : f64[]
  }
  return
}
// -----
func.func @f(%x: !top<f32[]>) {
  // expected-error @+1 {{scan: the length -1 is negative}}
  %0 = top.scan -1 carry(%a = %x : f32[]) -> f32[] {
    top.yield %a : f32[]
  }
  return
}
// -----
func.func @f(%x: !top<f32[]>) {
  // expected-error @+1 {{scan: 5 carries need more than 1 operands}}
  %0 = "top.scan"(%x) <{length = #top.dim<2>, num_carries = 5}> ({
    top.yield
  }) : (!top<f32[]>) -> !top<f32[]>
  return
}
// -----
func.func @f(%x: !top<f32[]>) {
  // expected-error @+1 {{while: test result 0 must be bool[], but is f32[]}}
  %0 = top.while (%a = %x : f32[]) {
    top.yield %a : f32[]
  } do (%a: f32[]) {
    top.yield %a : f32[]
  }
  return
}
// -----
func.func @f(%p: !top<bool[]>) {
  // expected-error @+1 {{cond: a bool chooses between 2 branches, but got 1}}
  %0 = top.cond %p : bool[] -> bool[] case 0 {
    top.yield %p : bool[]
  }
  return
}
// -----
func.func @f(%p: !top<bool[]>, %x: !top<f32[]>) {
  // expected-error @+1 {{cond: branch 1 result 0 must be bool[], but is f32[]}}
  %0 = top.cond %p : bool[] -> bool[] case 0 {
    top.yield %p : bool[]
  } case 1 {
    top.yield %x : f32[]
  }
  return
}
// -----
func.func @f(%x: !top<q8_0[2,32]>) {
  // expected-error @+1 {{transpose: cannot take or give the quantised q8_0[2,32]}}
  %0 = top.transpose %x [0, 1] : q8_0[2,32] -> q8_0[2,32]
  return
}
// -----
// expected-error @+1 {{the last axis of q4_k[n,32] must be a multiple of the block size, 256}}
func.func @f(%x: !top<q4_k[n,32]>) {
  return
}
