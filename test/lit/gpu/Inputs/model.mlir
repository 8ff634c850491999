// A loss with a product, row and column reductions, a gather, a loop and a long math function.
func.func @main(%w: !top<f32[96,128]>, %x: !top<f32[batch,96]>, %rows: !top<i32[64,1]>) -> !top<f32[]> {
  %h = top.dot_general %x, %w contract [1] with [0] : f32[batch,96], f32[96,128] -> f32[batch,128]
  %top = top.reduce max %h axes [1] : f32[batch,128] -> f32[batch]
  %shift = top.broadcast %top axes [0] : f32[batch] -> f32[batch,128]
  %centred = top.sub %h, %shift : f32[batch,128]
  %e = top.exp %centred : f32[batch,128]
  %picked = top.gather %e[%rows] <window [1] collapsed [0] indexed [0]> : f32[batch,128], i32[64,1] -> f32[64,128]
  %zero = top.constant 0.0 : f32[128]
  %last = top.scan 64 carry(%state = %zero : f32[128]) over(%row = %picked : f32[64,128]) -> f32[128] {
    %sum = top.add %state, %row : f32[128]
    %next = top.sin %sum : f32[128]
    top.yield %next : f32[128]
  }
  %loss = top.reduce add %last axes [0] : f32[128] -> f32[]
  return %loss : !top<f32[]>
}
