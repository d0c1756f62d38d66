"""The grammar of the script language, and its syntax tree."""

import functools
from typing import Any

import attrs
import lark

from .._model.errors import quote
from .._model.limits import MAX_SCRIPT_DEPTH, MAX_SCRIPT_LENGTH

# Rules run from the loosest binding to the tightest. The semicolon may be left out before an assignment.
# A backslash may continue a line.
_GRAMMAR = r"""
script: expression (";"+ expression | assign)* ";"*
?expression: assign | choice
assign: TARGET ASSIGN expression
?choice: either | either "?" expression ":" choice -> branch
?either: both | both (OR both)+ -> fold
?both: comparison | comparison (AND comparison)+ -> fold
?comparison: bit_or | bit_or (COMPARE bit_or)+ -> compare
?bit_or: bit_and | bit_and (BIT_OR bit_and)+ -> fold
?bit_and: sum | sum (BIT_AND sum)+ -> fold
?sum: product | product ((PLUS | MINUS | JOIN) product)+ -> fold
?product: signed | signed (TIMES signed)+ -> fold
?signed: atom | (PLUS | MINUS | NOT) signed -> unary
?atom: NUMBER -> number | TEXT -> text | NAME -> name | "(" expression ")"

TARGET.2: /(@|[^\W\d])\w*(?=(\s|\\[ \t]*\n)*([-+*\/:]=|=(?!=)))/
NAME: /(@|[^\W\d])\w*/
NUMBER: /(0[xX][0-9a-fA-F]+|[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?)(?!\w)/
TEXT: /'[^']*'|"[^"]*"/
ASSIGN.2: /[-+*\/:]=|=(?!=)/
OR.2: "||"
AND.2: "&&"
COMPARE.2: /[=!<>]=|[<>]/
BIT_OR: "|" | "^"
BIT_AND: "&"
PLUS: "+"
MINUS: "-"
JOIN: ".."
TIMES: "*" | "/"
NOT: "!" | "~"
%ignore /\s+/
%ignore /\\[ \t]*\n/
"""

_ADVICE = {
    "(": "scripts cannot call functions",
    "[": "scripts have no indexing",
    ".": "scripts have no member access, and a real needs digits on both sides of its dot",
    "%": "scripts have no remainder operator",
    "{": "write an entry's name without braces",
    "'": "the string is never closed",
    '"': "the string is never closed",
    "=": "only a name can be assigned to; did you mean '=='?",
    "and": "did you mean '&&'?",
    "or": "did you mean '||'?",
}
_LARGEST_INTEGER = 2**63 - 1


@attrs.frozen
class Syntax:
    """`form` is the grammar's rule. `parts` alternates operands and operators where it has both."""

    form: str
    parts: tuple[Any, ...]
    depth: int
    assigns: bool


def _syntax(form: str, parts: list[Any]) -> Syntax:
    operands = [part for part in parts if isinstance(part, Syntax)]
    depth = 1 + max((operand.depth for operand in operands), default=0)
    if depth > MAX_SCRIPT_DEPTH:
        raise ValueError(f"nested more than {MAX_SCRIPT_DEPTH} levels deep, the limit")
    plain = tuple(str(part) if isinstance(part, lark.Token) else part for part in parts)
    return Syntax(form, plain, depth, form == "assign" or any(operand.assigns for operand in operands))


class _ToSyntax(lark.Transformer[lark.Token, Syntax]):
    # From Python 3.14 on, a bare partial in a class is given `self`.
    script = staticmethod(functools.partial(_syntax, "script"))
    branch = staticmethod(functools.partial(_syntax, "branch"))
    fold = staticmethod(functools.partial(_syntax, "fold"))
    compare = staticmethod(functools.partial(_syntax, "compare"))
    unary = staticmethod(functools.partial(_syntax, "unary"))

    def assign(self, parts: list[Any]) -> Syntax:
        if parts[0] in ("true", "false", "@"):
            raise ValueError(f"cannot assign to {parts[0]}")
        return _syntax("assign", parts)

    def number(self, parts: list[str]) -> Syntax:
        digits = parts[0].lower()
        if digits.startswith("0x"):
            value = int(digits, 16)
        elif digits.isdigit():
            value = int(digits.lstrip("0")[:20] or "0")
        else:
            return _syntax("constant", [float(digits)])
        if value > _LARGEST_INTEGER:
            raise ValueError(f"{quote(digits)} does not fit in 64 bits; write it as a real")
        return _syntax("constant", [value])

    def text(self, parts: list[str]) -> Syntax:
        return _syntax("constant", [parts[0][1:-1]])

    def name(self, parts: list[str]) -> Syntax:
        if parts[0] == "@":
            raise ValueError("@ needs a name after it")
        if parts[0] in ("true", "false"):
            return _syntax("constant", [parts[0] == "true"])
        return _syntax("name", parts)


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, start="script", parser="lalr", lexer="basic", transformer=_ToSyntax())


@functools.lru_cache(maxsize=1024)
def parse_script(source: str) -> Syntax:
    """Raises ValueError with a message for the script's author."""
    if len(source) > MAX_SCRIPT_LENGTH:
        raise ValueError(f"longer than {MAX_SCRIPT_LENGTH:,} characters, the limit")
    if not source.strip():
        return _syntax("script", [])
    try:
        syntax = _parser().parse(source)
    except lark.UnexpectedCharacters as error:
        found, offset = error.char, error.pos_in_stream
    except lark.UnexpectedToken as error:
        if error.token.type == "$END":
            missing = "a closing parenthesis" if source.count("(") > source.count(")") else "an operand"
            raise ValueError(f"the script ends where {missing} is expected") from None
        found, offset = str(error.token), error.token.start_pos
    else:
        assert isinstance(syntax, Syntax)
        return syntax
    advice = "did you mean '!'?" if source[:offset].split()[-1:] == ["not"] else _ADVICE.get(found)
    raise ValueError(
        f"unexpected {quote(found)} at character {(offset or 0) + 1}" + (f"; {advice}" if advice else "")
    )
