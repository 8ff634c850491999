// Each of the runtime's calls to LAPACK, for a TYPE whose real part is REAL and whose
// eigenvalues are COMPLEX.
func.func @main(%x: !top<f32[n,n]>, %y: !top<f32[387,387]>)
    -> (!top<f32[n,n]>, !top<f32[n,1]>, !top<f32[387,387]>) {
  %a = top.convert %x : f32[n,n] -> TYPE[n,n]
  %tall = top.concatenate %a, %a axis 0 : TYPE[n,n], TYPE[n,n] -> TYPE[2*n,n]
  %q, %r = top.qr %tall : TYPE[2*n,n] -> TYPE[2*n,n], TYPE[n,n]
  %u, %s, %vh = top.svd %tall : TYPE[2*n,n] -> TYPE[2*n,n], REAL[n], TYPE[n,n]
  %mixed = top.dot_general %q, %u contract [0] with [0] : TYPE[2*n,n], TYPE[2*n,n] -> TYPE[n,n]
  %sum = top.add %mixed, %a : TYPE[n,n]
  %w, %v = top.eigh %sum : TYPE[n,n] -> REAL[n], TYPE[n,n]
  %pivoted:3 = top.householder pivoted %v : TYPE[n,n] -> TYPE[n,n], TYPE[n], i32[n]
  %banded:3 = top.householder tridiagonal %pivoted#0 : TYPE[n,n] -> TYPE[n,n], TYPE[max(n - 1, 0)], i32[n]
  %reduced:3 = top.householder hessenberg %banded#0 : TYPE[n,n] -> TYPE[n,n], TYPE[max(n - 1, 0)], i32[n]
  %t, %z = top.schur %reduced#0 : TYPE[n,n] -> TYPE[n,n], TYPE[n,n]
  %eig:3 = top.eig %z : TYPE[n,n] -> COMPLEX[n], COMPLEX[n,n], COMPLEX[n,n]
  %both = top.add %eig#1, %eig#2 : COMPLEX[n,n]
  %vectors = top.convert %both : COMPLEX[n,n] -> TYPE[n,n]
  %all = top.add %vectors, %v : TYPE[n,n]
  %lu, %pivots, %order = top.lu %all : TYPE[n,n] -> TYPE[n,n], i32[n], i32[n]
  %solved = top.triangular_solve %r, %lu : TYPE[n,n], TYPE[n,n]
  %column = top.slice %vh from [0, 0] to [n, 1] by [1, 1] : TYPE[n,n] -> TYPE[n,1]
  %vector = top.triangular_solve %r, %column : TYPE[n,n], TYPE[n,1]

  %b = top.convert %y : f32[387,387] -> TYPE[387,387]
  %rows = top.iota axis 0 : i32[387,387]
  %columns = top.iota axis 1 : i32[387,387]
  %on_diagonal = top.eq %rows, %columns : i32[387,387] -> bool[387,387]
  %ones = top.convert %on_diagonal : bool[387,387] -> i32[387,387]
  %last = top.reverse %rows axes [0] : i32[387,387] -> i32[387,387]
  %size = top.add %rows, %last : i32[387,387]
  %heavy = top.mul %ones, %size : i32[387,387]
  %diagonal = top.convert %heavy : i32[387,387] -> TYPE[387,387]
  %positive = top.add %diagonal, %b : TYPE[387,387]
  %l = top.cholesky %positive : TYPE[387,387]
  %filled = top.add %l, %b : TYPE[387,387]
  %large, %large_pivots, %large_order = top.lu %filled : TYPE[387,387] -> TYPE[387,387], i32[387], i32[387]

  %0 = top.convert %solved : TYPE[n,n] -> f32[n,n]
  %1 = top.convert %vector : TYPE[n,1] -> f32[n,1]
  %2 = top.convert %large : TYPE[387,387] -> f32[387,387]
  return %0, %1, %2 : !top<f32[n,n]>, !top<f32[n,1]>, !top<f32[387,387]>
}
