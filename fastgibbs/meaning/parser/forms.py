"""Logical forms as text and as terms. A form is data: nothing here evaluates one.

A *term* is a tuple of a symbol and its arguments. A variable's symbol is the number of lambdas between it and
its own, so a piece of a form looks the same wherever it stands. A lambda's symbol is LAMBDA and its
variable's type.
"""

import re
from collections.abc import Collection, Iterator
from itertools import count
from typing import Any

Term = tuple[Any, ...]

LAMBDA, REST = "lambda(", "rest("  # no symbol has a bracket
HOLE: Term = (None,)
DEEPEST, LONGEST = 50, 400  # brackets within each other, and tokens

_TOKENS = {True: re.compile(r"[()]|[^()\s]+"), False: re.compile(r"""[(),]|(?:'[^']*'|"[^"]*"|[^(),])+""")}


def is_lambda(symbol: object) -> bool:
    return isinstance(symbol, str) and symbol.startswith(LAMBDA)


def read_form(text: object, has_prefix_brackets: bool, where: str) -> Term:
    """As in `(f a (g b))`, or else as in `f(a, g(b))`."""
    tokens = (
        [" ".join(own.split()) for own in _TOKENS[has_prefix_brackets].findall(text) if own.strip()][::-1]
        if isinstance(text, str)
        else []
    )
    example = "(f a (lambda $0 (g $0)))" if has_prefix_brackets else "f(a, g(b))"

    def refuse(problem: str) -> ValueError:
        return ValueError(f"{where} is {text!r:.80}, which {problem}. A form looks like {example}.")

    def symbol() -> str:
        if not tokens or tokens[-1] in ("(", ")") or (tokens[-1] == "," and not has_prefix_brackets):
            raise refuse("lacks a symbol" if tokens else "ends too soon")
        return str(tokens.pop())

    def takes(mark: str) -> bool:
        return tokens[-1:] == [mark] and bool(tokens.pop())

    def term(bound: tuple[str, ...], depth: int) -> Term:
        if depth > DEEPEST:
            raise refuse(f"has over {DEEPEST} brackets within each other")
        is_open = has_prefix_brackets and takes("(")
        head: str | int = symbol()
        if is_open and head == "lambda":
            name, colon, kind = symbol().partition(":")
            body = term((name, *bound), depth + 1)
            if not takes(")"):
                raise refuse("has a lambda with more than a variable and a body")
            return LAMBDA + colon + kind, body
        if head in bound:
            head = bound.index(head)
        if not is_open and (has_prefix_brackets or not takes("(")):
            return (head,)
        arguments = [term(bound, depth + 1)]
        while not takes(")"):
            if not has_prefix_brackets and not takes(","):
                raise refuse("lacks a comma or a closing bracket")
            arguments.append(term(bound, depth + 1))
        return head, *arguments

    if len(tokens) > LONGEST:
        raise refuse(f"has over {LONGEST} tokens")
    whole = term((), 1)
    if tokens:
        raise refuse("goes on after its end")
    return whole


def write_form(term: Term, has_prefix_brackets: bool, chained: Collection[str]) -> str:
    """Variables are numbered in the order of their lambdas. Those that are free, as in a piece of a form, are
    $x, $y..."""
    numbers = count()

    def text(term: Term, bound: tuple[str, ...]) -> str:
        head, *arguments = term
        if is_lambda(head):
            name = f"${next(numbers)}"
            return f"(lambda {name}{head[len(LAMBDA) :]} {text(arguments[0], (name, *bound))})"
        while len(arguments) > 1 and (
            arguments[-1][0] == REST or (head in chained and arguments[-1][0] == head)
        ):
            arguments += arguments.pop()[1:]
        if isinstance(head, int):
            head = bound[head] if head < len(bound) else "$" + "xyzuvw"[(head - len(bound)) % 6]
        parts = [text(own, bound) for own in arguments]
        return (
            str(head)
            if not parts
            else f"({head} {' '.join(parts)})"
            if has_prefix_brackets
            else f"{head}({', '.join(parts)})"
        )

    return text(term, ())


def subterms(term: Term) -> Iterator[Term]:
    yield term
    for argument in term[1:]:
        yield from subterms(argument)


def chained_symbols(terms: list[Term]) -> list[str]:
    """Those that take any number of arguments from two on, as `and` does, and so can be taken two at a time.
    A symbol that is ever written within itself, as its last argument, cannot."""
    counts: dict[str, set[int]] = {}
    for head, *arguments in (own for term in terms for own in subterms(term)):
        if isinstance(head, str):
            counts.setdefault(head, set()).add(
                0 if arguments and arguments[-1][0] == head else len(arguments)
            )
    return sorted(head for head, own in counts.items() if len(own) > 1 and min(own) > 1)


def in_pairs(term: Term, chained: Collection[str]) -> Term:
    """With two arguments at most for each symbol."""
    head, *arguments = term
    if len(arguments) > 2:
        arguments[1:] = [(head if head in chained else REST, *arguments[1:])]
    return head, *(in_pairs(own, chained) for own in arguments)


def free_variables(term: Term) -> int:
    """A bit for each."""
    bits = 1 << term[0] if isinstance(term[0], int) else 0
    for argument in term[1:]:
        bits |= free_variables(argument)
    return bits >> is_lambda(term[0])


def filled(term: Term, fillers: Iterator[Term]) -> Term:
    """With the next filler in each hole."""
    return next(fillers) if term == HOLE else (term[0], *(filled(own, fillers) for own in term[1:]))


def checked_term(value: Any, depth: int = 0) -> Term:
    """From the nested lists of a model file."""
    head = value[0] if isinstance(value, list | tuple) and value and depth <= DEEPEST else ...
    is_symbol = isinstance(head, str) or (type(head) is int and 0 <= head <= DEEPEST)
    if not (is_symbol or (head is None and len(value) == 1)) or (is_lambda(head) and len(value) != 2):
        raise ValueError("one of its forms is malformed.")
    return head, *(checked_term(own, depth + 1) for own in value[1:])
