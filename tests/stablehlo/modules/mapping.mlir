// More that JAX does not write, which TensorFlow runs too.
func.func @main(%x: tensor<6xi32>, %y: tensor<6xi32>) -> (tensor<6xi32>, tensor<6xi32>, tensor<6xi32>, tensor<6xi32>) {
  %mapped = "stablehlo.map"(%x, %y) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.subtract %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<6xi32>, tensor<6xi32>) -> tensor<6xi32>
  %powers = stablehlo.power %x, %y : tensor<6xi32>
  %at = stablehlo.constant dense<[1, 4, 1, 6, -1, 1]> : tensor<6xi32>
  %both:2 = "stablehlo.scatter"(%x, %y, %at, %y, %x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>, %c: tensor<i32>, %d: tensor<i32>):
    %sum = stablehlo.add %a, %c : tensor<i32>
    %least = stablehlo.minimum %b, %d : tensor<i32>
    stablehlo.return %sum, %least : tensor<i32>, tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<6xi32>, tensor<6xi32>, tensor<6xi32>, tensor<6xi32>, tensor<6xi32>) -> (tensor<6xi32>, tensor<6xi32>)
  return %mapped, %powers, %both#0, %both#1 : tensor<6xi32>, tensor<6xi32>, tensor<6xi32>, tensor<6xi32>
}
