// Each decomposition gives a telltale answer, which shows whether it was used.
func.func @main(%x: tensor<2x3xf32>) -> (tensor<2x2xf32>, tensor<2x2xi32>, tensor<2x3xf32>, tensor<2x3xf32>) {
  %top:2 = stablehlo.composite "chlo.top_k" %x {composite_attributes = {k = 2 : i64}, decomposition = @zeros}
    : (tensor<2x3xf32>) -> (tensor<2x2xf32>, tensor<2x2xi32>)
  %erf = stablehlo.composite "chlo.erf" %x {decomposition = @negated} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %own = stablehlo.composite "my.erf" %x {decomposition = @negated} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %top#0, %top#1, %erf, %own : tensor<2x2xf32>, tensor<2x2xi32>, tensor<2x3xf32>, tensor<2x3xf32>
}

func.func private @zeros(%x: tensor<2x3xf32>) -> (tensor<2x2xf32>, tensor<2x2xi32>) {
  %values = stablehlo.constant dense<0.0> : tensor<2x2xf32>
  %places = stablehlo.constant dense<0> : tensor<2x2xi32>
  return %values, %places : tensor<2x2xf32>, tensor<2x2xi32>
}

func.func private @negated(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %y = stablehlo.negate %x : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
