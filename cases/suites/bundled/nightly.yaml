name: nightly
description: Every operator, dtype and mode, at every size, and the calls that must be refused.
generate:
  - cases: 1000
    invalid: true
