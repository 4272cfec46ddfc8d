"""Running a reference on the inputs of a case, which gives its expected outputs."""
