// Σ w·x², for any length.
func.func @main(%w: !top<f64[]> {top.name = "w"}, %x: !top<f64[n]> {top.name = "x"}) -> !top<f64[]> {
  %squares = func.call @square(%x) : (!top<f64[n]>) -> !top<f64[n]>
  %sum = top.reduce add %squares axes [0] : f64[n] -> f64[]
  %y = top.mul %w, %sum : f64[]
  return %y : !top<f64[]>
}

func.func @square(%x: !top<f64[n]>) -> !top<f64[n]> {
  %y = top.mul %x, %x : f64[n]
  return %y : !top<f64[n]>
}
