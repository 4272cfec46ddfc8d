__golden__ = {"kernel": {"scale_in_place": "scale_in_place"}}


def scale_in_place(total, terms, *, factor=2.0, **_):
    return (total * factor + sum(terms)).astype(total.dtype)
