"""Bytes to elements. Expat does the parsing, after a pass that mends what BehaviorTree.CPP tolerates."""

import codecs
import re
from collections.abc import Iterator
from xml.parsers import expat

import attrs

from .._model.errors import Place, TreeFileError, quote
from .._model.limits import MAX_DEPTH, MAX_NODES

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]{1,40})["']""")
# Each alternative matches even when it is never closed, which keeps the pass linear.
_MARKUP = re.compile(
    r"""(?P<ignored> <!--.*?(?:-->|(?P<open_comment>\Z)) | <\?.*?(?:\?>|\Z) )
      | (?P<cdata> <!\[CDATA\[.*?(?:\]\]>|\Z) )
      | (?P<doctype> <!(?i:DOCTYPE|ENTITY) )
      | (?P<tag> <[^\s<>!"'](?:[^<>"']++|"[^"]*+"|'[^']*+')*+>? )
      | (?P<text> [^<]+ )""",
    re.DOTALL | re.VERBOSE,
)
_QUOTED = re.compile(r"""(?P<name>\b(?:ID|name|main_tree_to_execute)\s*+=\s*+)?(?:"[^"]*"|'[^']*')""")
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")
_SWALLOWED_TAG = re.compile(r">\s*<[/\w]")
_END_TAG = re.compile(r"""(</[^\s"'=]++)(?:\s*+[\w:.-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'))++\s*+>""")
_ENVELOPE = 2  # <root> and <BehaviorTree> are not nodes


@attrs.define(eq=False)
class Element:
    tag: str
    attributes: dict[str, str]
    place: Place
    children: list["Element"] = attrs.Factory(list)

    def descendants(self) -> Iterator["Element"]:
        pending = self.children[::-1]
        while pending:
            element = pending.pop()
            yield element
            pending += element.children[::-1]


def parse(source: bytes | str, file: str) -> Element:
    text = source if isinstance(source, str) else _decode(source, file)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise Place(file).refusal('the file is empty; expected <root BTCPP_format="4">')
    return _Parser(text, file).parse()


def _decode(data: bytes, file: str) -> str:
    """Decode as XML prescribes: by the byte order mark, else the declaration, else as UTF-8."""
    encoding = "utf-8"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif (declared := _DECLARED_ENCODING.match(data)) and declared[1].lower() != b"utf-16":
        encoding = declared[1].decode()  # a declaration that is legible as ASCII is not in UTF-16
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise Place(file, data.count(b"\n", 0, error.start) + 1).refusal(
            f"the text is not valid {encoding}; save the file as UTF-8, or name its encoding on the "
            'first line, as in <?xml version="1.0" encoding="windows-1252"?>'
        ) from None
    except (LookupError, ValueError):
        raise Place(file, 1).refusal(f"unknown encoding {quote(encoding)}; save the file as UTF-8") from None


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self._text = text
        self._file = file
        self._document = Element("", {}, Place(file))
        self._open = [self._document]
        self._count = 0
        self._runaway_quote: int | None = None  # offset of the first tag that seems to lack a quote
        self._expat = expat.ParserCreate("utf-8")
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = lambda tag: self._open.pop()

    def parse(self) -> Element:
        data = _MARKUP.sub(self._mend, self._text).encode(errors="surrogatepass")
        try:
            self._expat.Parse(data, True)
        except expat.ExpatError as error:
            finished = self._document.children and len(self._open) == 1
            if not finished or b"<" in data[self._expat.ErrorByteIndex :]:  # else stray text after </root>
                raise self._explain(error) from None
        return self._document.children[0]

    def _mend(self, match: re.Match[str]) -> str:
        """The same markup, well-formed, on the same lines."""
        markup = match[0]
        if match["tag"]:
            self._count += markup[1] != "/"
            if self._count > MAX_NODES:
                raise self._place_of(match.start()).refusal(f"more than {MAX_NODES:,} elements, the limit")
            if self._runaway_quote is None and _SWALLOWED_TAG.search(markup):
                self._runaway_quote = match.start()
            if end := _END_TAG.fullmatch(markup):  # its attributes mean nothing
                return end[1] + "\n" * markup.count("\n") + ">"
            return _QUOTED.sub(_escape_value, markup)
        if match["doctype"]:
            raise self._place_of(match.start()).refusal("a DOCTYPE is not allowed in a tree file; remove it")
        if match["open_comment"] is not None:
            raise self._place_of(match.start()).refusal("this comment is never closed; end it with -->")
        if match["ignored"]:
            return "\n" * markup.count("\n")
        return markup if match["cdata"] else _BARE_AMPERSAND.sub("&amp;", markup)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, Place(self._file, self._expat.CurrentLineNumber))
        if len(self._open) > MAX_DEPTH + _ENVELOPE:
            raise element.place.refusal(f"nested more than {MAX_DEPTH} levels deep, the limit")
        self._open[-1].children.append(element)
        self._open.append(element)

    def _explain(self, error: expat.ExpatError) -> TreeFileError:
        if (
            self._runaway_quote is not None
            and (place := self._place_of(self._runaway_quote)).line <= error.lineno
        ):
            return place.refusal("not valid XML: a quote in this tag is never closed")
        reason = expat.ErrorString(error.code)
        innermost = self._open[-1]
        if innermost is self._document and not innermost.children:
            reason += '; expected <root BTCPP_format="4">'
        elif reason in (expat.errors.XML_ERROR_TAG_MISMATCH, expat.errors.XML_ERROR_NO_ELEMENTS):
            reason = (
                f"<{innermost.tag}> on line {innermost.place.line} is not closed; expected </{innermost.tag}>"
            )
        elif line := "".join(self._text.split("\n")[error.lineno - 1 : error.lineno]).strip():
            reason += f" in {quote(line)}"
        return Place(self._file, error.lineno).refusal(f"not valid XML: {reason}")

    def _place_of(self, offset: int) -> Place:
        return Place(self._file, self._text.count("\n", 0, offset) + 1)


def _escape_value(quoted: re.Match[str]) -> str:
    text = _BARE_AMPERSAND.sub("&amp;", quoted[0]).replace("<", "&lt;")
    if not quoted["name"]:  # expat makes spaces of these, which suits only a name that was wrapped
        text = text.replace("\t", "&#9;").replace("\n", "&#10;") + "\n" * text.count("\n")
    return text + " "  # it separates attributes that were typed without one
