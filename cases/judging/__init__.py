"""From a case and a library's outputs to a verdict, under a tolerance rule."""
