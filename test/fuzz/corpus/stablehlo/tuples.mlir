!inner = tuple<tensor<i32>, tensor<2xf32>>
func.func @tuples(%t: tuple<tensor<f32>, !inner>, %token: !stablehlo.token) -> (tuple<!inner, tensor<f32>>, !stablehlo.token) {
  %0 = stablehlo.get_tuple_element %t[0] : (tuple<tensor<f32>, !inner>) -> tensor<f32>
  %1 = "stablehlo.get_tuple_element"(%t) {index = 1 : i32} : (tuple<tensor<f32>, !inner>) -> !inner
  %2 = stablehlo.tuple %1, %0 : tuple<!inner, tensor<f32>>
  %3 = stablehlo.after_all %token : !stablehlo.token
  return %2, %3 : tuple<!inner, tensor<f32>>, !stablehlo.token
}

