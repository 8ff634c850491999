// RUN: toptool run %s --grad=0 --input 2x2xf64=-inf,-inf,1,1 | xargs | FileCheck %s
// CHECK: f64[] = 5.43656365691809{{[0-9]*}} f64[2,2] = {{\[\[}} 0, 0], [2.71828182845904{{[0-9]*}}, 2.71828182845904{{[0-9]*}}]]

// The sum of the exponentials of each row's logsumexp, as JAX writes that. The first row is
// impossible, and does not matter.
func.func @main(%x: tensor<2x2xf64>) -> tensor<f64> {
  %lowest = stablehlo.constant dense<0xFFF0000000000000> : tensor<f64>
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %zeros = stablehlo.constant dense<0.0> : tensor<2xf64>
  %largest = stablehlo.reduce(%x init: %lowest) applies stablehlo.maximum across dimensions = [1] : (tensor<2x2xf64>, tensor<f64>) -> tensor<2xf64>
  %finite = stablehlo.is_finite %largest : (tensor<2xf64>) -> tensor<2xi1>
  %shift = stablehlo.select %finite, %largest, %zeros : tensor<2xi1>, tensor<2xf64>
  %spread = stablehlo.broadcast_in_dim %shift, dims = [0] : (tensor<2xf64>) -> tensor<2x2xf64>
  %shifted = stablehlo.subtract %x, %spread : tensor<2x2xf64>
  %terms = stablehlo.exponential %shifted : tensor<2x2xf64>
  %sums = stablehlo.reduce(%terms init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x2xf64>, tensor<f64>) -> tensor<2xf64>
  %sizes = stablehlo.abs %sums : tensor<2xf64>
  %logs = stablehlo.log %sizes : tensor<2xf64>
  %rows = stablehlo.add %logs, %shift : tensor<2xf64>
  %back = stablehlo.exponential %rows : tensor<2xf64>
  %total = stablehlo.reduce(%back init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<2xf64>, tensor<f64>) -> tensor<f64>
  return %total : tensor<f64>
}
