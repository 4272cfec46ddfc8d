"""Rules for sequences. One whose length is known is only a list of values, and needs no operator."""

from itertools import pairwise

import numpy as np

from cases.onnx.reading.site import Site, Value, rule


@rule("SequenceConstruct", "SequenceEmpty")
def construct(n: Site, *members: Value) -> Value:
    n.attr("dtype")
    return n.sequence(members)


@rule("SplitToSequence")
def split(n: Site, x: Value, sizes: Value | None = None) -> Value:
    axis, keeps_axis = n.attr("axis") % x.ndim, n.attr("keepdims") or sizes
    extent, given = x.shape[axis], n.known(sizes) if sizes else np.array(1)
    edges = [0, *given.cumsum().tolist()] if given.ndim else [*range(0, extent, int(given)), extent]
    parts = [n.call("slice", x, dim=axis, start=start, end=end) for start, end in pairwise(edges)]
    return n.sequence(
        parts if keeps_axis else [n.reshape(one, x.shape[:axis] + x.shape[axis + 1 :]) for one in parts]
    )


@rule("SequenceAt")
def member(n: Site, sequence: Value, position: Value) -> Value:
    return n.members(sequence)[int(n.known(position).item())]


@rule("SequenceLength")
def length(n: Site, sequence: Value) -> Value:
    return n.constant(len(n.members(sequence)), "int64")


@rule("SequenceInsert")
def insert(n: Site, sequence: Value, x: Value, position: Value | None = None) -> Value:
    members = n.members(sequence)
    members.insert(n.listed(position)[0] if position else len(members), x)
    return n.sequence(members)


@rule("SequenceErase")
def erase(n: Site, sequence: Value, position: Value | None = None) -> Value:
    members = n.members(sequence)
    del members[n.listed(position)[0] if position else -1]
    return n.sequence(members)


@rule("ConcatFromSequence")
def join(n: Site, sequence: Value) -> Value:
    return n.call("stack" if n.attr("new_axis") else "cat", n.members(sequence), dim=n.attr("axis"))
