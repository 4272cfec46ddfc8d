name: graphs
description: Small graphs around each fusion pattern, fused and unfused, static and dynamic.
generate:
  - ops: [graph]
    cases: 64
    max_elements: 100000
