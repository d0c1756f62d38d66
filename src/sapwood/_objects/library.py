"""What a save may hold of libraries that the catalog does not list: functions, modules, values and loggers.

A library is imported only for a save that holds something of it. Nothing here can reach a file, the network,
or an attribute by a name that the save chooses. Loading calls none of the functions.
"""

import functools
import importlib
import logging
import sys
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from .errors import Unreadable, Unsavable, expect, refusal, require, summary
from .kind import Kind, Needs, Parts
from .vocabulary import Vocabulary, module_in_file

LOGGING_METHODS = ("debug", "info", "warning", "error", "exception", "critical", "log", "isEnabledFor")

_ALL = None  # every public function and class of the module
_FUNCTIONS: dict[str, str | None] = {
    "builtins": "ascii bin bytearray bytes callable chr divmod enumerate filter format hash hex id "
    "isinstance issubclass iter map next oct ord pow print range repr reversed slice zip",
    "bisect": _ALL,
    "cmath": _ALL,
    "copy": "copy deepcopy",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "functools": "reduce",
    "heapq": _ALL,
    "http": "HTTPMethod HTTPStatus",
    "itertools": _ALL,
    "json": "dumps loads",
    "math": _ALL,
    "operator": "abs add and_ concat contains countOf eq floordiv ge getitem gt index indexOf invert "
    "is_ is_not itemgetter le lshift lt matmul mod mul ne neg not_ or_ pos pow rshift sub truediv truth xor",
    "re": "RegexFlag compile escape findall finditer fullmatch match search split sub",
    "statistics": "fmean mean median mode pstdev pvariance quantiles stdev variance",
    "time": "monotonic monotonic_ns perf_counter perf_counter_ns process_time time time_ns",
    "uuid": "UUID uuid4",
}
# The game's code chooses which of a module's attributes it uses, so these must have none that does harm.
_MODULES = {
    *("bisect", "cmath", "collections", "copy", "datetime", "decimal", "fractions", "heapq", "itertools"),
    *("json", "math", "random", "re", "statistics", "string", "time"),
}

_URLS = (
    "AmqpDsn AnyHttpUrl AnyUrl AnyWebsocketUrl ClickHouseDsn CockroachDsn FileUrl FtpUrl HttpUrl KafkaDsn "
    "MariaDBDsn MongoDsn MySQLDsn NatsDsn PostgresDsn RedisDsn SnowflakeDsn WebsocketUrl"
)
_ADDRESSES = "IPv4Address IPv4Interface IPv4Network IPv6Address IPv6Interface IPv6Network"


def _zone_key(zone: Any) -> Sequence[Any]:
    if zone.key is None:
        raise refusal(type(zone), "this one was read from a file and has no key")
    return [zone.key]


# For each class: what gives the arguments of its constructor, and the types that those may have.
_VALUES: dict[str, tuple[Callable[[Any], Sequence[Any]], tuple[type, ...]]] = {
    f"{module}:{name}": (split, types)
    for module, names, split, types in [
        ("zoneinfo", "ZoneInfo", _zone_key, (str,)),
        ("ipaddress", _ADDRESSES, lambda address: [str(address)], (str,)),
        ("pydantic", _URLS, lambda url: [str(url)], (str,)),
        ("pydantic", "SecretBytes SecretStr", lambda secret: [secret.get_secret_value()], (str, bytes)),
        ("pydantic", "Secret", lambda secret: [secret.get_secret_value()], ()),
        ("pydantic", "NameEmail", lambda address: [address.name, address.email], (str,)),
        ("pydantic", "ByteSize", lambda size: [int(size)], (int,)),
        ("pydantic_core", "MultiHostUrl Url", lambda url: [str(url)], (str,)),
        ("pydantic_core", "TzInfo", lambda zone: [zone.utcoffset(None).total_seconds()], (float,)),
    ]
    for name in names.split()
}


def _imported(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Unreadable(f"the save holds objects of {name!r}: install that") from error


@functools.cache
def _functions_of(module: str) -> dict[str, Any]:
    public = {name: each for name, each in vars(_imported(module)).items() if not name.startswith("_")}
    if module == "numpy":
        return {
            name: each
            for name, each in public.items()
            if type(each) is public["ufunc"]
            or (isinstance(each, type) and issubclass(each, public["generic"]))
            if each.__name__ == name  # what an alias such as `long` stands for depends on the platform
        }
    names = _FUNCTIONS[module]
    return {name: public[name] for name in (names.split() if names else public) if callable(public.get(name))}


@functools.cache
def _names_in(module: str) -> dict[int, str]:
    return {id(each): f"{module}:{name}" for name, each in _functions_of(module).items()}


def library_name(named: Any) -> str | None:
    """The name of a function or class that needs no listing, but of which a file cannot make instances."""
    module = "numpy" if type(named).__module__ == "numpy" else str(named.__module__).lstrip("_")
    return _names_in(module).get(id(named)) if module in _FUNCTIONS or module == "numpy" else None


def _make_function(name: Any) -> Any:
    module, _, last = expect(name, str).partition(":")
    if (module in _FUNCTIONS or module == "numpy") and last in _functions_of(module):
        return _functions_of(module)[last]
    raise Unreadable(f"the save needs {module}.{last}, which this Python lacks or a save may not name")


def _value_name(cls: type) -> str | None:
    package = str(cls.__module__).partition(".")[0]
    name = f"{package}:{cls.__name__}"
    return name if name in _VALUES and getattr(sys.modules.get(package), cls.__name__, None) is cls else None


def _split_value(value: Any) -> Parts:
    name = _value_name(type(value))
    assert name is not None
    return (name, *_VALUES[name][0](value)), ()


def _make_value(name: Any, *arguments: Any) -> Any:
    require(expect(name, str) in _VALUES, "a value is of an unknown class")
    module, _, last = name.partition(":")
    for argument in arguments if (types := _VALUES[name][1]) else ():
        expect(argument, *types)
    library = _imported(module)
    try:
        return getattr(library, last)(*arguments)
    except Exception as error:
        raise Unreadable(f"making a {module}.{last} raised {summary(error)}") from error


def is_logger(cls: type) -> bool:
    return issubclass(cls, (logging.Logger, logging.LoggerAdapter)) or _is_of_structlog(cls)


def _is_of_structlog(cls: type) -> bool:
    structlog = sys.modules.get("structlog")
    return (
        structlog is not None
        and str(cls.__module__).startswith("structlog.")
        and (issubclass(cls, structlog.BoundLoggerBase) or cls.__name__ == "BoundLoggerLazyProxy")
    )


def _split_logger(logger: logging.Logger) -> Parts:
    if logger is logging.root:
        return (None,), ()
    if logger.manager.loggerDict.get(logger.name) is not logger:
        raise refusal(type(logger), "this one did not come from getLogger()")
    return (logger.name,), ()


def _make_logger(name: Any) -> logging.Logger:
    require(name is None or len(expect(name, str)) <= 1000, "the name of a logger is too long")
    return logging.getLogger(name)


def _make_adapter(logger: Any, extra: Any, merges: Any) -> Any:
    require(is_logger(type(logger)), "an adapter has no logger")
    adapter = logging.LoggerAdapter(logger, extra)
    vars(adapter)["merge_extra"] = expect(merges, bool)  # Python 3.13 has added it
    return adapter


def _split_structured(logger: Any) -> Parts:
    """The logger is made again by the program's configuration, so it must have come from that."""
    fields, settings = vars(logger), sys.modules["structlog"].get_config()
    if "_initial_values" in fields:
        if all(fields[name] is None for name in ("_logger", "_processors", "_wrapper_class")):
            return (False, fields["_initial_values"], *fields["_logger_factory_args"]), ()
    elif fields["_processors"] is settings["processors"] and type(logger) is settings["wrapper_class"]:
        name = getattr(fields["_logger"], "name", None)
        return (True, dict(fields["_context"]), *([] if name is None else [name])), ()
    raise refusal(type(logger), "this one does not have the configuration that get_logger() gives")


def _make_structured(is_bound: Any, context: Any, *names: Any) -> Any:
    names = tuple(expect(name, str) for name in names)
    logger = _imported("structlog").get_logger(*names)
    vars(logger)["_initial_values"] = expect(context, dict)  # as keywords, they could be taken for settings
    return logger.bind() if expect(is_bound, bool) else logger


def module_kind(vocabulary: Vocabulary) -> Kind:
    def split(module: ModuleType) -> Parts:
        name = module.__name__
        if sys.modules.get(name) is not module or not (name in _MODULES or vocabulary.allows(name)):
            fix = "import it in the function that uses it, list it in modules=, or name it in shared="
            raise Unsavable("", f"it is the module {name!r}: {fix}")
        return (module_in_file(name),), ()

    def make(name: Any) -> ModuleType:
        return _imported(name) if expect(name, str) in _MODULES else vocabulary.module(name)

    return Kind("module", (ModuleType,), split, make)


_FUNCTION = Kind("library-name", (), lambda named: ((library_name(named),), ()), _make_function)
_VALUE = Kind("library-value", (), _split_value, _make_value)
_LOGGER = Kind("logger", (), _split_logger, _make_logger)
_STRUCTURED = Kind("structlog-logger", (), _split_structured, _make_structured, needs=Needs.COMPLETE)
_ADAPTER = Kind(
    "logger-adapter",
    (logging.LoggerAdapter,),
    lambda adapter: ((adapter.logger, adapter.extra, bool(vars(adapter).get("merge_extra"))), ()),
    _make_adapter,
)
KINDS = [_FUNCTION, _VALUE, _LOGGER, _STRUCTURED, _ADAPTER]


def kind_of(obj: Any) -> Kind | None:
    cls = type(obj)
    if issubclass(cls, (type, FunctionType, BuiltinFunctionType)) or cls.__name__ == "ufunc":
        return _FUNCTION if library_name(obj) else None
    if issubclass(cls, logging.Logger):
        return _LOGGER
    if _is_of_structlog(cls):
        return _STRUCTURED
    return _VALUE if _value_name(cls) else None
