"""Coverage cells, and the classes of shapes, values and layouts that they are made of."""
