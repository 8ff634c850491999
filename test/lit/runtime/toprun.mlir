// RUN: rm -rf %t && mkdir %t && toptool compile %s -o "%t/módulo 1.topx"
// DEFINE: %{run} = toprun "%t/módulo 1.topx"

// RUN: %{run} --input y=2xf32=10,20 --input 2xf32=1,2 --threads 3 | FileCheck %s
// CHECK: f32[2] = [-9, -18]

// An output may replace the file that an input is mapped from, and either file may be a pipe.
// RUN: %{run} --input 2xf32=5,6 2xf32=1 -o %t/x.npy
// RUN: %{run} --map --input %t/x.npy 2xf32=1 -o %t/x.npy
// RUN: cat %t/x.npy | %{run} --input - 2xf32=1 | FileCheck %s --check-prefix=PIPE
// RUN: cat "%t/módulo 1.topx" | toprun - --input %t/x.npy 2xf32=1 | FileCheck %s --check-prefix=PIPE
// PIPE: f32[2] = [2, 3]

// RUN: cat %t/x.npy | not %{run} --input - - 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: toprun: standard input ('-') can be read only once

// RUN: status=0; %{run} --input 4xf32=0 5xf32=0 -o %t/y.npz 2> %t/error || status=$?; test $status = 1
// RUN: FileCheck %s --check-prefix=SIZE < %t/error && test ! -e %t/y.npz
// SIZE: argument 1 (y): expected f32[n], given f32[5]: n is 5 here, but 4 in argument 0 (x)

// RUN: not toprun %s 2>&1 | FileCheck %s --check-prefix=TEXT
// TEXT: toprun.mlir: not a Top module

// RUN: status=0; %{run} --threads 0 2> %t/error || status=$?; test $status = 2
// RUN: status=0; %{run} --input 2>> %t/error || status=$?; test $status = 2
// RUN: status=0; toprun 2>> %t/error || status=$?; test $status = 2
// RUN: FileCheck %s --check-prefix=USAGE < %t/error
// USAGE: expected a positive number
// USAGE: --input needs a value
// USAGE: FILE is required

func.func @main(%x: !top<f32[n]> {top.name = "x"}, %y: !top<f32[n]> {top.name = "y"}) -> !top<f32[n]> {
  %difference = top.sub %x, %y : f32[n]
  return %difference : !top<f32[n]>
}
