"""Source transformations, one for each way in which operator libraries really go wrong.

They know the kernel API's names, and nothing of any one operator.
"""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass

# A function, or a constant that the module's functions share.
Scope = ast.FunctionDef | ast.Assign
# The text that replaces a node of a scope, or None where the fault does not apply.
Rewrite = Callable[[ast.AST, Scope], str | None]

PERFORMANCE = "performance"


@dataclass(frozen=True)
class Fault:
    name: str
    category: str
    rewrite: Rewrite


FAULTS: list[Fault] = []


def fault(category: str) -> Callable[[Rewrite], Rewrite]:
    def add(rewrite: Rewrite) -> Rewrite:
        FAULTS.append(Fault(rewrite.__name__.replace("_", " "), category, rewrite))
        return rewrite

    return add


def _arguments(node: ast.AST, *names: str) -> list[str]:
    """The positional arguments, if the node calls a function or method of one of these names."""
    return (
        [ast.unparse(one) for one in node.args] if isinstance(node, ast.Call) and _calls(node, *names) else []
    )


def _calls(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in names


def _with_argument(node: ast.AST, position: int, template: str, *names: str) -> str | None:
    given = _arguments(node, *names)
    if not isinstance(node, ast.Call) or len(given) <= position or any(one.startswith("*") for one in given):
        return None
    given[position] = template.format(f"({given[position]})")
    return f"{ast.unparse(node.func)}({', '.join([*given, *map(ast.unparse, node.keywords)])})"


def _without_statement(node: ast.AST, *names: str) -> str | None:
    return "pass" if isinstance(node, ast.Expr) and _calls(node.value, *names) else None


def _instruction(node: ast.AST) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "npu" else None


@fault("offset, tail or loop")
def dropped_tail(node: ast.AST, _: Scope) -> str | None:
    return _with_argument(node, 2, "{0} // 16 * 16 or {0}", "data_copy_pad")


@fault("offset, tail or loop")
def tail_not_reduced(node: ast.AST, _: Scope) -> str | None:
    name = _instruction(node) or ""
    return (
        f"(lambda d, a, w, *n, **k: npu.{name}(d, a, w // 16 * 16 or w, *n, **k))"
        if name.startswith("reduce_")
        else None
    )


@fault("offset, tail or loop")
def count_rounded_down(node: ast.AST, _: Scope) -> str | None:
    given = _arguments(node, "ceil_div")
    return "max(1, ({}) // ({}))".format(*given) if len(given) == 2 else None


@fault("offset, tail or loop")
def last_tile_not_shortened(node: ast.AST, _: Scope) -> str | None:
    if isinstance(node, ast.Call) and len(_arguments(node, "min")) == 2:
        whole, rest = node.args
        if isinstance(rest, ast.BinOp) and isinstance(rest.op, ast.Sub):
            return f"({ast.unparse(whole)})"
    return None


@fault("offset, tail or loop")
def loop_ends_early(node: ast.AST, _: Scope) -> str | None:
    return _with_argument(node, 1, "{} - 1", "range")


@fault("offset, tail or loop")
def offset_term_lost(node: ast.AST, _: Scope) -> str | None:
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
    if (
        is_sum
        and isinstance(node, ast.BinOp)
        and isinstance(node.left, ast.BinOp)
        and isinstance(node.left.op, ast.Mult)
    ):
        return f"({ast.unparse(node.left)})"
    return None


@fault("argument checks")
def check_removed(node: ast.AST, _: Scope) -> str | None:
    return _without_statement(node, "require", "require_dtype")


@fault("argument checks")
def check_too_strict(node: ast.AST, _: Scope) -> str | None:
    given = _arguments(node, "require")
    if given and "<=" in given[0]:
        return f"require({', '.join([given[0].replace('<=', '<', 1), *given[1:]])})"
    return None


@fault("wrong kernel variant")
def condition_dropped(node: ast.AST, _: Scope) -> str | None:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return f"({' and '.join(f'({ast.unparse(one)})' for one in node.values[:-1])})"
    return None


@fault("wrong kernel variant")
def branch_never_taken(node: ast.AST, _: Scope) -> str | None:
    return f"({ast.unparse(node.orelse)})" if isinstance(node, ast.IfExp) else None


@fault("buffer size or lifetime")
def buffer_too_small(node: ast.AST, _: Scope) -> str | None:
    shorter = "max(1, {} - 32)"
    return _with_argument(node, 2, shorter, "TQue") or _with_argument(node, 1, shorter, "local")


@fault("buffer size or lifetime")
def host_forgets_a_buffer(node: ast.AST, _: Scope) -> str | None:
    return _with_argument(node, 0, "{} * 0.75", "tile")


@fault("buffer size or lifetime")
def padding_forgotten(node: ast.AST, _: Scope) -> str | None:
    given = _arguments(node, "round_up", "align")
    return f"({given[0]})" if given else None


@fault("buffer size or lifetime")
def slot_never_freed(node: ast.AST, _: Scope) -> str | None:
    return _without_statement(node, "free_tensor")


@fault("integer width")
def offset_in_16_bits(node: ast.AST, _: Scope) -> str | None:
    if isinstance(node, ast.Slice) and node.lower and not node.upper and not node.step:
        constant = isinstance(node.lower, ast.Constant | ast.UnaryOp)
        return None if constant else f"({ast.unparse(node.lower)}) & 0xFFFF :"
    return None


@fault("attribute or dtype")
def attribute_ignored(node: ast.AST, scope: Scope) -> str | None:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and isinstance(scope, ast.FunctionDef):
        for attribute, default in zip(scope.args.kwonlyargs, scope.args.kw_defaults, strict=True):
            if attribute.arg == node.id and default is not None:
                return f"({ast.unparse(default)})"
    return None


@fault("attribute or dtype")
def negative_axis_kept(node: ast.AST, _: Scope) -> str | None:
    return _with_argument(node, 0, "abs{}", "axis_of")


@fault("missing synchronisation")
def missing_deque(node: ast.AST, _: Scope) -> str | None:
    return "pass" if isinstance(node, ast.Assign | ast.Expr) and _calls(node.value, "deque") else None


@fault("missing synchronisation")
def missing_wait(node: ast.AST, _: Scope) -> str | None:
    return _without_statement(node, "wait_flag", "pipe_barrier", "sync_all", "cross_core_wait_flag")


@fault("splitting over cores")
def remainder_lost(node: ast.AST, _: Scope) -> str | None:
    given = _arguments(node, "divmod")
    if len(given) == 2 and "get_block_num" in given[1]:
        return "(({}) // ({}), 0)".format(*given)
    return _with_argument(node, 0, "{0} // npu.get_block_num() * npu.get_block_num()", "share", "in_turn")


@fault("splitting over cores")
def core_offset_missing(node: ast.AST, _: Scope) -> str | None:
    if _calls(node, "share", "in_turn"):
        return f"range(len({ast.unparse(node)}))"
    return "0" if _calls(node, "get_block_idx") else None


@fault(PERFORMANCE)
def double_buffering_lost(node: ast.AST, _: Scope) -> str | None:
    return _with_argument(node, 3, "1", "TQue")


@fault(PERFORMANCE)
def too_few_cores(node: ast.AST, _: Scope) -> str | None:
    return f"max(1, {ast.unparse(node)} // 4)" if _calls(node, "cores") else None


@fault("non-contiguous tensors")
def strides_ignored(node: ast.AST, _: Scope) -> str | None:
    if isinstance(node, ast.Attribute) and node.attr == "is_contiguous":
        return "True"
    given = _arguments(node, "contiguous")
    return f"({given[1]})" if len(given) == 2 else None


@fault("numerics")
def reciprocal_for_div(node: ast.AST, _: Scope) -> str | None:
    if _instruction(node) != "div":
        return None
    return "(lambda d, a, b, *n: (npu.reciprocal(t := b if d is a else d, b, *n), npu.mul(d, a, t, *n)))"


@fault("numerics")
def result_kept_to_11_bits(node: ast.AST, _: Scope) -> str | None:
    """What a float16 accumulator or intermediate does."""
    name = _instruction(node)
    if name not in ("add", "exp", "sqrt", "reduce_sum"):
        return None
    operands = "d, a, b" if name == "add" else "d, a"
    extent = "r" if name == "reduce_sum" else "w, r"
    shifts = ", ".join(
        f"npu.shift_{way}(i := d.view(npu.int32), i, 13, {extent})" for way in ("right", "left")
    )
    return (
        f"(lambda {operands}, w, r=1: (npu.{name}({operands}, w, r), d.dtype is npu.float32 and ({shifts})))"
    )


@fault("numerics")
def constant_cut_short(node: ast.AST, _: Scope) -> str | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, float):
        short = float(f"{node.value:.2g}")
        return repr(short) if abs(short - node.value) > abs(node.value) * 1e-3 else None
    return None


@fault("empty tensors")
def empty_guard_removed(node: ast.AST, _: Scope) -> str | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not) and ast.unparse(node).endswith(".size"):
        return "False"
    return None


def nodes_of(scope: Scope) -> Iterator[ast.AST]:
    """Its body's nodes, less those that only word an error."""
    pending: list[ast.AST] = list(scope.body) if isinstance(scope, ast.FunctionDef) else [scope.value]
    for node in pending:
        if not isinstance(node, ast.Raise | ast.JoinedStr | ast.arguments):
            yield node
            pending += ast.iter_child_nodes(node)
