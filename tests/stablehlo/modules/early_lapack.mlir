// LAPACK as JAX called it before 0.4.32, with scalars for its options and with workspaces.
func.func @main(%a: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %no = stablehlo.constant dense<78> : tensor<ui8>
  %factor:2 = stablehlo.custom_call @lapack_spotrf(%one, %one, %two, %a)
    : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<i32>)
  %symmetric:5 = stablehlo.custom_call @lapack_ssyevd(%one, %one, %two, %a)
    : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<i32>, tensor<21xf32>, tensor<13xi32>)
  %general:8 = stablehlo.custom_call @lapack_sgeev(%one, %two, %no, %no, %a)
    : (tensor<i32>, tensor<i32>, tensor<ui8>, tensor<ui8>, tensor<2x2xf32>)
    -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xcomplex<f32>>, tensor<2x2xcomplex<f32>>, tensor<i32>)
  return %factor#0, %symmetric#1, %general#3 : tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>
}
