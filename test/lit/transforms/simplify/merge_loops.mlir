// RUN: toptool opt %s --merge-loops | FileCheck %s

// The second scan repeats the first, and keeps more.
// CHECK-LABEL: @scans
// CHECK:         %[[R:.*]]:2 = top.scan 5 carry(%{{[a-z0-9]*}} = %arg0 : f32[]) ->
// CHECK-NEXT:      top.sin
// CHECK-NEXT:      top.cos
// CHECK-NEXT:      top.yield
// CHECK-NEXT:    }
// CHECK-NEXT:    top.exp %[[R]]#0
// CHECK-NEXT:    return %{{.*}}, %[[R]]#1
func.func @scans(%x: !top<f32[]>) -> (!top<f32[]>, !top<f32[5]>) {
  %a = top.scan 5 carry(%c = %x : f32[]) -> f32[] {
    %s = top.sin %c : f32[]
    top.yield %s : f32[]
  }
  %use = top.exp %a : f32[]
  %b:2 = top.scan 5 carry(%c = %x : f32[]) -> f32[], f32[5] {
    %s = top.sin %c : f32[]
    %slope = top.cos %c : f32[]
    top.yield %s, %slope : f32[], f32[]
  }
  return %use, %b#1 : !top<f32[]>, !top<f32[5]>
}

// The first carries start equal and take equal steps, but of second carries that part ways. Only
// the third are the same in both.
// CHECK-LABEL: @carries_that_part
// CHECK:         :5 = top.scan
// CHECK-NOT:     top.scan
func.func @carries_that_part(%x: !top<f32[]>) -> (!top<f32[]>, !top<f32[]>) {
  %a:3 = top.scan 5 carry(%p = %x : f32[], %q = %x : f32[], %r = %x : f32[]) -> f32[], f32[], f32[] {
    %sum = top.add %p, %q : f32[]
    %next = top.mul %q, %r : f32[]
    %same = top.tanh %r : f32[]
    top.yield %sum, %next, %same : f32[], f32[], f32[]
  }
  %b:3 = top.scan 5 carry(%p = %x : f32[], %q = %x : f32[], %r = %x : f32[]) -> f32[], f32[], f32[] {
    %sum = top.add %p, %q : f32[]
    %next = top.div %q, %r : f32[]
    %same = top.tanh %r : f32[]
    top.yield %sum, %next, %same : f32[], f32[], f32[]
  }
  return %a#0, %b#0 : !top<f32[]>, !top<f32[]>
}

// Another length, another start, a start from the first, and a barrier, which asks for the repeat.
// CHECK-LABEL: @apart
// CHECK-COUNT-5: top.scan
func.func @apart(%x: !top<f32[]>, %y: !top<f32[]>) -> (!top<f32[]>, !top<f32[]>, !top<f32[]>, !top<f32[]>) {
  %a = top.scan 5 carry(%c = %x : f32[]) -> f32[] {
    %s = top.sin %c : f32[]
    top.yield %s : f32[]
  }
  %longer = top.scan 6 carry(%c = %x : f32[]) -> f32[] {
    %s = top.sin %c : f32[]
    top.yield %s : f32[]
  }
  %other = top.scan 5 carry(%c = %y : f32[]) -> f32[] {
    %s = top.sin %c : f32[]
    top.yield %s : f32[]
  }
  %after:2 = top.scan 5 carry(%c = %x : f32[], %d = %a : f32[]) -> f32[], f32[] {
    %s = top.sin %c : f32[]
    %t = top.mul %d, %s : f32[]
    top.yield %s, %t : f32[], f32[]
  }
  %late = top.barrier %y : f32[]
  %again:2 = top.scan 5 carry(%c = %x : f32[], %d = %late : f32[]) -> f32[], f32[] {
    %s = top.sin %c : f32[]
    %t = top.mul %d, %s : f32[]
    top.yield %s, %t : f32[], f32[]
  }
  return %longer, %other, %after#1, %again#1 : !top<f32[]>, !top<f32[]>, !top<f32[]>, !top<f32[]>
}

// The branches inside meet once their loops are one.
// CHECK-LABEL: @whiles
// CHECK:         :2 = top.while
// CHECK:           :2 = top.cond
// CHECK-NEXT:        top.exp
// CHECK-NEXT:        top.yield
// CHECK-NOT:     top.{{while|cond|exp}}
func.func @whiles(%x: !top<f32[]>, %limit: !top<f32[]>) -> (!top<f32[]>, !top<f32[]>) {
  %a = top.while (%c = %x : f32[]) {
    %more = top.lt %c, %limit : f32[] -> bool[]
    top.yield %more : bool[]
  } do (%c: f32[]) {
    %far = top.gt %c, %x : f32[] -> bool[]
    %next = top.cond %far : bool[] -> f32[] case 0 {
      %e = top.exp %c : f32[]
      top.yield %e : f32[]
    } case 1 {
      top.yield %limit : f32[]
    }
    top.yield %next : f32[]
  }
  %b:2 = top.while (%product = %x : f32[], %c = %x : f32[]) {
    %more = top.lt %c, %limit : f32[] -> bool[]
    top.yield %more : bool[]
  } do (%product: f32[], %c: f32[]) {
    %far = top.gt %c, %x : f32[] -> bool[]
    %next:2 = top.cond %far : bool[] -> f32[], f32[] case 0 {
      %e = top.exp %c : f32[]
      top.yield %e, %e : f32[], f32[]
    } case 1 {
      top.yield %limit, %x : f32[], f32[]
    }
    %grown = top.mul %product, %next#1 : f32[]
    top.yield %grown, %next#0 : f32[], f32[]
  }
  return %a, %b#0 : !top<f32[]>, !top<f32[]>
}
