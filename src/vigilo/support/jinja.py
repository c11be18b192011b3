"""Jinja, confined to JSON data: `a.b` is a key, what is not text is written as JSON, and nothing can be changed."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn
from urllib.parse import quote

import jinja2
from jinja2 import filters, meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from vigilo.model.jsonvalue import Json, as_text, dump, shorten, well_formed
from vigilo.support.templates import TemplateError

_INTERNAL_NAME = re.compile(r"__\w+__")


class _Absent(jinja2.StrictUndefined):
    """A key that the data lacks. If a method has that name, as in `input.items()`, it may still be called."""

    __slots__ = ("_method",)

    def __init__(self, hint: str, method: Callable[..., Any] | None) -> None:
        super().__init__(hint)
        self._method = method


class _DataEnvironment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        found = super().getattr(obj, attribute)
        if isinstance(found, jinja2.Undefined):
            return _Absent(_absence(obj, attribute), None)
        return _Absent(_absence(obj, attribute), found) if callable(found) else found

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self.getattr(obj, argument) if isinstance(argument, str) else super().getitem(obj, argument)

    def call(self, context: Context, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(callee, _Absent):
            callee = callee._method or callee._fail_with_undefined_error()
        return super().call(context, callee, *args, **kwargs)

    def unsafe_undefined(self, obj: Any, attribute: str) -> NoReturn:
        # Jinja's own answer is an undefined value, which `default` would hide.
        raise SecurityError(_not_allowed(attribute))


def _not_allowed(name: str) -> str:
    return f"`{name}` is not allowed: a template can only read data"


def _absence(holder: Any, key: str) -> str:
    if isinstance(holder, dict):
        known = f"the keys there are {shorten(', '.join(map(str, holder)), 120)}" if holder else "the mapping is empty"
    else:
        kind = "null" if holder is None else "text" if isinstance(holder, str) else "not a mapping"
        known = f"the value before it is {kind}"
    return f"`{key}` is undefined ({known})"


def _plain(value: Any) -> Json:
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, str):
        return well_formed(str(value))
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Mapping):
        return {_text(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [_plain(item) for item in value]
    raise TypeError("the expression's value is not data")


def _text(value: Any) -> str:
    # `{{ a if b }}` is empty when b is false: Jinja marks that with its lenient kind of undefined.
    return "" if type(value) is jinja2.Undefined else as_text(_plain(value))


@jinja2.pass_environment
def _join(environment: jinja2.Environment, items: Iterable[Any], d: str = "", attribute: str | None = None) -> str:
    values = items if attribute is None else map(filters.make_attrgetter(environment, attribute), items)
    return d.join(map(_text, values))


_ENVIRONMENT = _DataEnvironment(undefined=jinja2.StrictUndefined, finalize=_text, keep_trailing_newline=True)
_ENVIRONMENT.globals = {name: _ENVIRONMENT.globals[name] for name in ("range", "dict", "namespace")}
_ENVIRONMENT.filters.update(string=_text, join=_join, tojson=lambda value, indent=None: dump(_plain(value), indent))
del _ENVIRONMENT.filters["attr"]


class _Encoded(str):
    """What `urlencode` gave, which a URL must not encode again."""


def _url_text(value: Any) -> str:
    return value if isinstance(value, _Encoded) else quote(_text(value), safe="")


def _urlencode(value: Any) -> str:
    return _Encoded(filters.do_urlencode(_plain(value)) if isinstance(value, Mapping) else _url_text(value))


_URL_ENVIRONMENT = _ENVIRONMENT.overlay(finalize=_url_text)
_URL_ENVIRONMENT.filters = _ENVIRONMENT.filters | {"urlencode": _urlencode}


class _Confine(NodeTransformer):
    """Refuses what reaches outside the data, even on a branch that no case takes."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if isinstance(node, nodes.Include | nodes.Extends | nodes.Import | nodes.FromImport):
            raise SecurityError("a template cannot load other templates")
        key = node.attr if isinstance(node, nodes.Getattr) else None
        if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
            key = str(node.arg.value)
        if key and _INTERNAL_NAME.fullmatch(key):
            raise SecurityError(_not_allowed(key))
        node = super().generic_visit(node)
        if isinstance(node, nodes.Concat):
            node.nodes = [nodes.Filter(part, "string", [], [], None, None, lineno=part.lineno) for part in node.nodes]
        return node


class CompiledTemplate:
    """A Jinja template. Whatever goes wrong in it is raised as a TemplateError."""

    def __init__(self, source: str, *, in_url: bool) -> None:
        environment = _URL_ENVIRONMENT if in_url else _ENVIRONMENT
        try:
            tree = _Confine().visit(environment.parse(source)).set_environment(environment)
            self.names = frozenset(meta.find_undeclared_variables(tree))
            expression = _only_expression(tree)
            self._is_expression = expression is not None
            if expression is not None:
                tree.body = [nodes.Assign(nodes.Name("result", "store"), expression, lineno=1)]
            self._template = environment.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(f"{str(error.message).rstrip('.')} (line {error.lineno} of the template)") from None
        except Exception as error:
            raise TemplateError(str(error)) from None

    def value(self, variables: Mapping[str, Json]) -> Json:
        try:
            if not self._is_expression:
                return self._template.render(variables)
            result = vars(self._template.make_module(dict(variables)))["result"]
            return "" if type(result) is jinja2.Undefined else _plain(result)
        except Exception as error:  # an expression can raise anything that Python's operators can
            is_absence = isinstance(error, jinja2.UndefinedError)
            raise TemplateError(str(error) or type(error).__name__, is_absence=is_absence) from None


def _only_expression(tree: nodes.Template) -> nodes.Expr | None:
    match tree.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            return only
    return None
