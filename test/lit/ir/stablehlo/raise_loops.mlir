// RUN: toptool opt %s | FileCheck %s
// DEFINE: %{run} = toptool run %s --device interp --input 4xf32=1,2,3,4 --entry
// RUN: %{run} backwards | FileCheck %s --check-prefix=BACKWARDS
// RUN: %{run} strided | FileCheck %s --check-prefix=STRIDED
// RUN: %{run} clamped | FileCheck %s --check-prefix=CLAMPED

// x[i] as JAX prints it, with negative indices counting from the end.
func.func private @get(%x: tensor<4xf32>, %i: tensor<i32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %four = stablehlo.constant dense<4> : tensor<i32>
  %0 = stablehlo.compare LT, %i, %zero, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %1 = stablehlo.add %i, %four : tensor<i32>
  %2 = stablehlo.select %0, %1, %i : tensor<i1>, tensor<i32>
  %3 = stablehlo.dynamic_slice %x, %2, sizes = [1] : (tensor<4xf32>, tensor<i32>) -> tensor<1xf32>
  %4 = stablehlo.reshape %3 : (tensor<1xf32>) -> tensor<f32>
  return %4 : tensor<f32>
}

func.func private @put(%x: tensor<4xf32>, %y: tensor<f32>, %i: tensor<i32>) -> tensor<4xf32> {
  %0 = stablehlo.broadcast_in_dim %y, dims = [] : (tensor<f32>) -> tensor<1xf32>
  %1 = stablehlo.dynamic_update_slice %x, %0, %i : (tensor<4xf32>, tensor<1xf32>, tensor<i32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// The invariant and the counter are gone.
// CHECK-LABEL: @backwards
// CHECK:         %[[R:.*]]:2 = top.scan 4 reverse carry(%[[C:[^ ]*]] = %{{[^,]*}} : f32[]) over(%[[X:.*]] = %arg0 : f32[4])
// CHECK-NEXT:      %[[SUM:.*]] = top.add %[[C]], %[[X]]
// CHECK-NEXT:      top.yield %[[SUM]], %[[SUM]]
// CHECK:         return %{{.*}}, %[[R]]#1
// BACKWARDS:      i32[] = -1
// BACKWARDS-NEXT: [10, 9, 7, 4]
func.func @backwards(%x: tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %start = stablehlo.constant dense<3> : tensor<i32>
  %bound = stablehlo.constant dense<0> : tensor<i32>
  %step = stablehlo.constant dense<-1> : tensor<i32>
  %r:4 = stablehlo.while(%i = %start, %xs = %x, %c = %zero, %ys = %x) : tensor<i32>, tensor<4xf32>, tensor<f32>, tensor<4xf32>
  cond {
    %go = stablehlo.compare GE, %i, %bound : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %e = func.call @get(%xs, %i) : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %sum = stablehlo.add %c, %e : tensor<f32>
    %filled = func.call @put(%ys, %sum, %i) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4xf32>
    %next = stablehlo.add %i, %step : tensor<i32>
    stablehlo.return %next, %xs, %sum, %filled : tensor<i32>, tensor<4xf32>, tensor<f32>, tensor<4xf32>
  }
  return %r#0, %r#3 : tensor<i32>, tensor<4xf32>
}

// y[i] = i * x[-i] for i = 1, 3. The counter stays, since the body uses it.
// CHECK-LABEL: @strided
// CHECK-NOT:     top.dynamic
// CHECK:         top.slice %arg0 from [1] to [4] by [2]
// CHECK:         top.scan 2 reverse carry(%{{.*}} : i32[]) over
// CHECK-NOT:     top.dynamic
// CHECK:         top.scatter set %arg0
// STRIDED: [1, 4, 3, 6]
func.func @strided(%x: tensor<4xf32>) -> tensor<4xf32> {
  %start = stablehlo.constant dense<1> : tensor<i32>
  %bound = stablehlo.constant dense<5> : tensor<i32>
  %step = stablehlo.constant dense<2> : tensor<i32>
  %r:2 = stablehlo.while(%i = %start, %ys = %x) : tensor<i32>, tensor<4xf32>
  cond {
    %go = stablehlo.compare NE, %i, %bound : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %minus = stablehlo.negate %i : tensor<i32>
    %e = func.call @get(%x, %minus) : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %f = stablehlo.convert %i : (tensor<i32>) -> tensor<f32>
    %y = stablehlo.multiply %f, %e : tensor<f32>
    %filled = func.call @put(%ys, %y, %i) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4xf32>
    %next = stablehlo.add %i, %step : tensor<i32>
    stablehlo.return %next, %filled : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}

// An index that leaves the array is clamped, which no xs could do.
// CHECK-LABEL: @clamped
// CHECK:         top.scan 6
// CHECK:           top.dynamic_slice %arg0
// CLAMPED: f32[] = 18
func.func @clamped(%x: tensor<4xf32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %start = stablehlo.constant dense<0> : tensor<i32>
  %bound = stablehlo.constant dense<6> : tensor<i32>
  %step = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %start, %c = %zero) : tensor<i32>, tensor<f32>
  cond {
    %go = stablehlo.compare LT, %i, %bound : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %e = func.call @get(%x, %i) : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %sum = stablehlo.add %c, %e : tensor<f32>
    %next = stablehlo.add %i, %step : tensor<i32>
    stablehlo.return %next, %sum : tensor<i32>, tensor<f32>
  }
  return %r#1 : tensor<f32>
}

// CHECK-LABEL: @read_and_written
// CHECK:         top.scan 4
// CHECK:           top.dynamic_slice
// CHECK:           top.dynamic_update_slice
func.func @read_and_written(%x: tensor<4xf32>) -> tensor<4xf32> {
  %start = stablehlo.constant dense<0> : tensor<i32>
  %bound = stablehlo.constant dense<3> : tensor<i32>
  %step = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %start, %ys = %x) : tensor<i32>, tensor<4xf32>
  cond {
    %go = stablehlo.compare LE, %i, %bound : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %e = func.call @get(%ys, %step) : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %filled = func.call @put(%ys, %e, %i) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4xf32>
    %next = stablehlo.add %i, %step : tensor<i32>
    stablehlo.return %next, %filled : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}

// CHECK-LABEL: @nested
// CHECK:         top.scan 3 carry({{[^,]*}}) over(%{{.*}} = %arg0 : f32[3,4])
// CHECK:           top.scan 3 carry({{[^,]*}}) over
// CHECK-NOT:         top.dynamic_slice
func.func @nested(%x: tensor<3x4xf32>, %first: tensor<f32>) -> tensor<f32> {
  %start = stablehlo.constant dense<0> : tensor<i32>
  %bound = stablehlo.constant dense<3> : tensor<i32>
  %step = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %start, %c = %first) : tensor<i32>, tensor<f32>
  cond {
    %go = stablehlo.compare LT, %i, %bound : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %inner:2 = stablehlo.while(%j = %start, %d = %c) : tensor<i32>, tensor<f32>
    cond {
      %go = stablehlo.compare GT, %bound, %j : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %go : tensor<i1>
    } do {
      %0 = stablehlo.dynamic_slice %x, %i, %j, sizes = [1, 1] : (tensor<3x4xf32>, tensor<i32>, tensor<i32>) -> tensor<1x1xf32>
      %1 = stablehlo.reshape %0 : (tensor<1x1xf32>) -> tensor<f32>
      %2 = stablehlo.add %d, %1 : tensor<f32>
      %3 = stablehlo.add %step, %j : tensor<i32>
      stablehlo.return %3, %2 : tensor<i32>, tensor<f32>
    }
    %next = stablehlo.add %i, %step : tensor<i32>
    stablehlo.return %next, %inner#1 : tensor<i32>, tensor<f32>
  }
  return %r#1 : tensor<f32>
}

// CHECK-LABEL: @never_runs
// CHECK-NEXT:    top.constant 5
// CHECK-NEXT:    return
func.func @never_runs() -> tensor<i32> {
  %start = stablehlo.constant dense<5> : tensor<i32>
  %bound = stablehlo.constant dense<5> : tensor<i32>
  %step = stablehlo.constant dense<1> : tensor<i32>
  %r = stablehlo.while(%i = %start) : tensor<i32>
  cond {
    %go = stablehlo.compare LT, %i, %bound : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %next = stablehlo.add %i, %step : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return %r : tensor<i32>
}

// The counter passes 127 only by wrapping.
// CHECK-LABEL: @wraps
// CHECK:         top.while
func.func @wraps() -> tensor<i8> {
  %start = stablehlo.constant dense<0> : tensor<i8>
  %bound = stablehlo.constant dense<127> : tensor<i8>
  %step = stablehlo.constant dense<100> : tensor<i8>
  %r = stablehlo.while(%i = %start) : tensor<i8>
  cond {
    %go = stablehlo.compare LT, %i, %bound : (tensor<i8>, tensor<i8>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %next = stablehlo.add %i, %step : tensor<i8>
    stablehlo.return %next : tensor<i8>
  }
  return %r : tensor<i8>
}
