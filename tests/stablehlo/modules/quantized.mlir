// Quantised types, by tensor and by slice.
!q = !quant.uniform<u8<0:140>:f32, 0.25:128>
!w = !quant.uniform<i8:f32:1, {0.5, 0.25}>
func.func @main(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x2xf32>, tensor<3x2xf32>) {
  %q = stablehlo.uniform_quantize %x : (tensor<2x3xf32>) -> tensor<2x3x!q>
  %sum = stablehlo.add %q, %q : tensor<2x3x!q>
  %doubled = stablehlo.uniform_dequantize %sum : (tensor<2x3x!q>) -> tensor<2x3xf32>
  %w = "stablehlo.constant"() {value = dense<[[1, -2], [0, 4], [3, 1]]> : tensor<3x2xi8>} : () -> tensor<3x2x!w>
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2x!w>) -> tensor<2x2xf32>
  %moved = stablehlo.transpose %sum, dims = [1, 0] : (tensor<2x3x!q>) -> tensor<3x2x!q>
  %transposed = stablehlo.uniform_dequantize %moved : (tensor<3x2x!q>) -> tensor<3x2xf32>
  return %doubled, %product, %transposed : tensor<2x3xf32>, tensor<2x2xf32>, tensor<3x2xf32>
}
