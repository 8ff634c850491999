// One function for each kind of kernel and of dtype that model.mlir lacks.
func.func @halves(%a: !top<f16[256,128]>, %b: !top<bf16[256,128]>) -> (!top<f16[256,256]>, !top<bf16[128,128]>) {
  %p = top.dot_general %a, %a contract [1] with [1] : f16[256,128], f16[256,128] -> f16[256,256]
  %q = top.dot_general %b, %b contract [0] with [0] : bf16[256,128], bf16[256,128] -> bf16[128,128]
  return %p, %q : !top<f16[256,256]>, !top<bf16[128,128]>
}

func.func @doubles(%x: !top<f64[n]>) -> !top<f64[n]> {
  %y = top.lgamma %x : f64[n]
  %z = top.cumulative max %y axis 0 : f64[n]
  return %z : !top<f64[n]>
}

func.func @bytes(%x: !top<u8[300,200]>) -> !top<u8[200,300]> {
  %bits = top.clz %x : u8[300,200]
  %y = top.transpose %bits [1, 0] : u8[300,200] -> u8[200,300]
  return %y : !top<u8[200,300]>
}

func.func @sorted(%x: !top<i64[5000]>) -> !top<i64[5000]> {
  %y = top.sort %x axis 0 : i64[5000] -> i64[5000] (%a: i64[], %b: i64[]) {
    %less = top.lt %a, %b : i64[] -> bool[]
    top.yield %less : bool[]
  }
  return %y : !top<i64[5000]>
}
