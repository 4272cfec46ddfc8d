name: smoke
description: A few small cases of every operator, and more of the commonest ones.
generate:
  - cases: 8
    dtypes: [float16, bfloat16, float32, int32]
    max_elements: 4096
  - ops: [sigmoid, relu, silu, gelu, add, mul, softmax, sum, amax, layer_norm, rms_norm, matmul]
    cases: 16
    dtypes: [float16, float32]
    max_elements: 100000
