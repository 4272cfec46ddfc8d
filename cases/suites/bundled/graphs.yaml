name: graphs
description: Generated graphs, with the idioms that optimisers look for and their near misses, and fixed fusion patterns.
generate:
  - ops: [graph_any, graph_*_norms, graph_activations, graph_attention, graph_windows, graph_products, graph_movements, graph_quantised]
    cases: 600
  - ops: [graph_conv_*, graph_concat_conv, graph_matmul_bias_gelu, graph_int8_*, graph_written_*, graph_add_relu, graph_layouts]
    cases: 64
    max_elements: 100000
