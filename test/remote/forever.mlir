func.func @main() -> !top<f64[]> {
  top.host_call "top.debug_print"() "running" : () -> ()
  %one = top.constant 1.0 : f64[]
  %never = top.while (%x = %one : f64[]) {
    %going = top.ge %x, %one : f64[] -> bool[]
    top.yield %going : bool[]
  } do (%x: f64[]) {
    %next = top.add %x, %one : f64[]
    top.yield %next : f64[]
  }
  return %never : !top<f64[]>
}
