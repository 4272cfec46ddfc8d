name: cann
description: The cases and the rule that CANN's precision standard asks of a contributed operator.
generate:
  - style: cann
    modes: [static]
    cases: 500
    max_elements: 4194304
    rule: mixed
