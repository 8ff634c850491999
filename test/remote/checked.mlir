func.func @main() {
  %x = top.constant [1.0, 2.0] : f32[2]
  %twice = top.add %x, %x : f32[2]
  %expected = top.constant [2.0, 4.0] : f32[2]
  top.host_call "check.expect_eq"(%twice, %expected) "" : (f32[2], f32[2]) -> ()
  return
}
