// Ops whose encoding has changed from one version to another, and regions that capture.
func.func @main(%x: tensor<?x3xf32>, %at: tensor<2xi32>) -> (tensor<2x3xf32>, tensor<?xf32>, tensor<3xi1>) {
  %w = stablehlo.constant dense<[[1.0, 2.0, 0.0], [0.0, 1.0, 0.0], [-1.0, 0.0, 1.0]]> : tensor<3x3xf32>
  %flags = stablehlo.constant dense<[true, false, true]> : tensor<3xi1>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %half = stablehlo.constant dense<0.5> : tensor<f32>
  %rows = "stablehlo.gather"(%x, %at) {
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 3>} : (tensor<?x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x3xf32>) -> tensor<i32>
  %loop:2 = stablehlo.while(%i = %zero, %y = %rows) : tensor<i32>, tensor<2x3xf32> cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %z = stablehlo.dot_general %y, %w, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x3xf32>) -> tensor<2x3xf32>
    stablehlo.return %next, %z : tensor<i32>, tensor<2x3xf32>
  }
  %grown = func.call @grow(%x) : (tensor<?x3xf32>) -> tensor<?x3xf32>
  %sums = stablehlo.reduce(%grown init: %half) applies stablehlo.add across dimensions = [1] : (tensor<?x3xf32>, tensor<f32>) -> tensor<?xf32>
  return %loop#1, %sums, %flags : tensor<2x3xf32>, tensor<?xf32>, tensor<3xi1>
}
func.func private @grow(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %y = stablehlo.exponential %x : tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
