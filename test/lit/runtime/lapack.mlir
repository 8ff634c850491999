// LAPACK is opened only by what calls it.
// RUN: toptool compile %s -o %t.topx
// RUN: toprun %t.topx --entry values --input 2x2xf64=2,0,1,2 | FileCheck %s
// CHECK: [1, 3]
// RUN: env TOP_LAPACK=no-such.so toprun %t.topx --entry small --input 2x2xf64=4,0,2,10 | FileCheck %s --check-prefix=SMALL
// SMALL: [1, 3]
// RUN: env TOP_LAPACK=no-such.so not toprun %t.topx --entry values --input 2x2xf64=2,0,1,2 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: this program needs LAPACK: no-such.so: {{.*}} TOP_LAPACK
// RUN: env TOP_LAPACK=libm.so.6 not toprun %t.topx --entry values --input 2x2xf64=2,0,1,2 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: this program needs LAPACK: {{.*}}sgemm_
// RUN: not toprun %t.topx --entry misfit --input 2x2xf64=1 2>&1 | FileCheck %s --check-prefix=MISFIT
// MISFIT: the arrays of a call to LAPACK do not fit its routine

func.func @values(%a: !top<f64[n,n]>) -> !top<f64[n]> {
  %w, %v = top.eigh %a : f64[n,n] -> f64[n], f64[n,n]
  return %w : !top<f64[n]>
}

func.func @small(%a: !top<f64[2,2]>) -> !top<f64[2,2]> {
  %l = top.cholesky %a : f64[2,2]
  return %l : !top<f64[2,2]>
}

func.func @misfit(%a: !top<f64[2,2]>) -> !top<f64[1]> {
  %x = top.host_call pure "top.lapack.cholesky"(%a) "" : (f64[2,2]) -> (f64[1])
  return %x : !top<f64[1]>
}
