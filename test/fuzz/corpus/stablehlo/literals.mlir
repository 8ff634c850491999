func.func @literals() -> (tensor<3xi1>, tensor<3xi1>, tensor<2xf16>, tensor<2xi8>, tensor<ui64>, tensor<2xcomplex<f32>>, tensor<0x2xf32>) {
  %0 = stablehlo.constant dense<"0x05"> : tensor<3xi1>
  %1 = stablehlo.constant dense<"0x000101"> : tensor<3xi1>
  %2 = stablehlo.constant dense<"0x003C00C0"> : tensor<2xf16>
  %3 = stablehlo.constant dense<[255, -128]> : tensor<2xi8>
  %4 = stablehlo.constant dense<18446744073709551615> : tensor<ui64>
  %5 = stablehlo.constant dense<[(1.5,0xFF800000), (1.0e-999, 1.0e+999)]> : tensor<2xcomplex<f32>>
  %6 = stablehlo.constant dense<> : tensor<0x2xf32>
  return %0, %1, %2, %3, %4, %5, %6 : tensor<3xi1>, tensor<3xi1>, tensor<2xf16>, tensor<2xi8>, tensor<ui64>, tensor<2xcomplex<f32>>, tensor<0x2xf32>
}

