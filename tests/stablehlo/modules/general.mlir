// Windows, scatters, sorts and a shape assertion.
func.func @main(%x: tensor<?xf32>, %at: tensor<3xi32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<1x1x?xf32>) {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %enough = stablehlo.compare GE, %n, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%enough, %n) {error_message = "only {0} elements", has_side_effect = true} : (tensor<i1>, tensor<i32>) -> ()
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %updates = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %scattered = "stablehlo.scatter"(%x, %at, %updates) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.subtract %b, %a : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<?xf32>, tensor<3xi32>, tensor<3xf32>) -> tensor<?xf32>
  %sorted = "stablehlo.sort"(%x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }) {dimension = 0 : i64} : (tensor<?xf32>) -> tensor<?xf32>
  %windows = "stablehlo.reduce_window"(%x, %one) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {window_dimensions = array<i64: 2>, padding = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %ones = stablehlo.constant dense<1> : tensor<2xi32>
  %length = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %shape = stablehlo.concatenate %ones, %length, dim = 0 : (tensor<2xi32>, tensor<1xi32>) -> tensor<3xi32>
  %signal = stablehlo.dynamic_reshape %x, %shape : (tensor<?xf32>, tensor<3xi32>) -> tensor<1x1x?xf32>
  %taps = stablehlo.reshape %updates : (tensor<3xf32>) -> tensor<1x1x3xf32>
  %filtered = stablehlo.convolution(%signal, %taps) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {reverse = [true]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x?xf32>, tensor<1x1x3xf32>) -> tensor<1x1x?xf32>
  return %scattered, %sorted, %windows, %filtered : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<1x1x?xf32>
}
