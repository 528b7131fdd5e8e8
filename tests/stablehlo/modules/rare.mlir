// Ops that JAX does not write.
func.func @main(%x: tensor<2x3xf32>, %n: tensor<2x3xi32>) -> (
    tensor<2x3xf32>, tensor<3xf32>, tensor<2x3xf32>, tensor<3xf32>, tensor<2x3xf32>, tensor<2xf32>,
    tensor<2x3xi32>, tensor<2xi32>, tensor<2x2x3xi32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xi32>) {
  %scale = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %norm:3 = "stablehlo.batch_norm_training"(%x, %scale, %scale) {epsilon = 0.25 : f32, feature_index = 1 : i64}
    : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  %back:3 = "stablehlo.batch_norm_grad"(%x, %scale, %norm#1, %norm#2, %x) {epsilon = 0.25 : f32, feature_index = 1 : i64}
    : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  %mapped = "stablehlo.map"(%x, %n) ({
    ^bb0(%a: tensor<f32>, %b: tensor<i32>):
    %c = stablehlo.convert %b : (tensor<i32>) -> tensor<f32>
    %d = stablehlo.multiply %a, %c : tensor<f32>
    stablehlo.return %d : tensor<f32>
  }) {dimensions = array<i64: 0, 1>} : (tensor<2x3xf32>, tensor<2x3xi32>) -> tensor<2x3xf32>
  %dot = stablehlo.dot %x, %scale : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  %exponents = stablehlo.constant dense<[[2, -1, 0], [-3, -2, 1]]> : tensor<2x3xi32>
  %powers = stablehlo.power %n, %exponents : tensor<2x3xi32>
  %divisors = "stablehlo.reduce"(%n, %zero) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %r:2 = stablehlo.while(%p = %a, %q = %b) : tensor<i32>, tensor<i32> cond {
      %more = stablehlo.compare NE, %q, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %rest = stablehlo.remainder %p, %q : tensor<i32>
      stablehlo.return %q, %rest : tensor<i32>, tensor<i32>
    }
    stablehlo.return %r#0 : tensor<i32>
  }) {dimensions = array<i64: 1>} : (tensor<2x3xi32>, tensor<i32>) -> tensor<2xi32>
  %twice = stablehlo.broadcast %n, sizes = [2] : (tensor<2x3xi32>) -> tensor<2x2x3xi32>
  %first = stablehlo.slice %divisors [0:1] : (tensor<2xi32>) -> tensor<1xi32>
  %scalar = stablehlo.reshape %first : (tensor<1xi32>) -> tensor<i32>
  %positive = stablehlo.compare GT, %scalar, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %chosen = "stablehlo.if"(%positive) ({ stablehlo.return %x : tensor<2x3xf32> }, { stablehlo.return %mapped : tensor<2x3xf32> })
    : (tensor<i1>) -> tensor<2x3xf32>
  %pair = stablehlo.tuple %n, %chosen : tuple<tensor<2x3xi32>, tensor<2x3xf32>>
  %item = stablehlo.get_tuple_element %pair[1] : (tuple<tensor<2x3xi32>, tensor<2x3xf32>>) -> tensor<2x3xf32>
  %low = stablehlo.constant dense<4.0> : tensor<f32>
  %high = stablehlo.constant dense<5.0> : tensor<f32>
  %shape = stablehlo.constant dense<[2, 3]> : tensor<2xi64>
  %noise = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<2xi64>) -> tensor<2x3xf32>
  %floor = stablehlo.floor %noise : tensor<2x3xf32>
  %alone = "stablehlo.all_gather"(%n) {all_gather_dim = 0 : i64, replica_groups = dense<[[0]]> : tensor<1x1xi64>} : (tensor<2x3xi32>) -> tensor<2x3xi32>
  return %norm#0, %norm#2, %back#0, %back#1, %mapped, %dot, %powers, %divisors, %twice, %item, %floor, %alone :
    tensor<2x3xf32>, tensor<3xf32>, tensor<2x3xf32>, tensor<3xf32>, tensor<2x3xf32>, tensor<2xf32>,
    tensor<2x3xi32>, tensor<2xi32>, tensor<2x2x3xi32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xi32>
}
