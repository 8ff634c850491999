func.func @main(%x: !top<i32[]>) -> !top<i32[]> {
  %sum = top.collective all_reduce add(%x) : i32[] -> i32[]
  return %sum : !top<i32[]>
}
