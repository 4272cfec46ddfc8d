"""The host side of an operator: our headers for op_host/, and the calls into what they compile."""
