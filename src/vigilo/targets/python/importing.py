"""What a child does to get a user's function: it imports the file, finds the name, and explains any failure."""

import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from inspect import isfunction
from pathlib import Path
from traceback import extract_tb, format_exception_only
from types import ModuleType

from vigilo.isolation.child import AS_A_SCRIPT, LoadError, end_if_fork
from vigilo.isolation.pinning import PinnedLoader
from vigilo.model.errors import InputError, Problem, suggest
from vigilo.model.jsonvalue import shorten, well_formed
from vigilo.targets.python.invoking import Dispatcher, Invoker
from vigilo.targets.python.source import Source

_RELATIVE_IMPORT = re.compile(rb"\bfrom\s+\.[\w.\s]*\bimport\b")


def build(sources: dict[tuple[str, bool], Source], working_folder: Path, environ: dict[str, str]) -> Dispatcher:
    """`sources` has the keys that a Dispatcher takes. Raises LoadError, whose details are a Problem."""
    os.environ.update(environ)
    with suppress(OSError):  # The folder that a run began in may be gone, and few functions need it.
        os.chdir(working_folder)
    # One file may import another, so all are made ready first.
    by_path = {source.path: source for source in sources.values()}
    names: dict[Path, str] = {}
    for path, source in by_path.items():
        names[path] = _prepare(source, taken={*sys.modules, *names.values()})
    return Dispatcher({key: _invoker(names[each.path], each, is_step=key[1]) for key, each in sources.items()})


def _invoker(module_name: str, source: Source, *, is_step: bool) -> Invoker:
    try:
        function = _attribute(import_module(module_name), source)
        return Invoker(function, source.reference.name, str(source.path), is_step=is_step)
    except InputError as error:
        raise LoadError(error.problems[0]) from None
    except BaseException as error:
        end_if_fork(error)
        raise LoadError(_import_problem(error, source)) from None


class _FixedSource(PinnedLoader):
    """Finds and loads one module from the content that Vigilo read, whoever imports it first."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return spec_from_file_location(name, self.path, loader=self) if name == self.name else None


def _prepare(source: Source, taken: set[str]) -> str:
    """Gives the name to import it by."""
    name, root = _module_name(source)
    # As for a script, the user's own modules come first. A package's files come last, so that they hide no library.
    sys.path[:] = dict.fromkeys([str(root), str(source.folder), *sys.path, str(source.path.parent)])
    if name in taken:
        name = f"_vigilo_{name.replace('.', '_')}"
    if source.path.suffix == ".py":
        sys.meta_path.insert(0, _FixedSource(name, str(source.path), source.content))
    return name


def _module_name(source: Source) -> tuple[str, Path]:
    """Gives the name that the user's other code would import the file by, and the folder that this starts from."""
    if source.reference.is_module:
        return source.reference.where, source.folder
    path, root = source.path, source.path.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    if root == path.parent and _RELATIVE_IMPORT.search(source.content):
        # This is a package without an `__init__.py`.
        root = source.folder if source.folder in root.parents else root.parent
    parts = [part.replace(".", "_") for part in path.with_suffix("").relative_to(root).parts]
    return ".".join(parts).removesuffix(".__init__"), root


def _attribute(module: ModuleType, source: Source) -> object:
    found: object = module
    for name in source.reference.name.split("."):
        try:
            found = getattr(found, name)
        except AttributeError:
            public = [each for each in dir(found) if not each.startswith("_")]
            functions = [each for each in public if isfunction(vars(module).get(each))] if found is module else public
            remedy = suggest(name, functions) if functions else f"Define it, as in `def {name}(input): …`."
            problem = Problem(f"there is no `{source.reference.name}` in this file", remedy, file=str(source.path))
            raise InputError(problem) from None
    return found


def _import_problem(error: BaseException, source: Source) -> Problem:
    if isinstance(error, SyntaxError) and error.filename and os.path.exists(error.filename):
        return Problem(f"this is not valid Python: {error.msg}", "Correct it.", file=error.filename, line=error.lineno)
    remedy = "Correct the code, or set up what it needs as it is imported."
    if isinstance(error, ModuleNotFoundError):
        remedy = f"Install it for the Python that runs Vigilo ({sys.executable}), or add its folder to PYTHONPATH."
    elif isinstance(error, SystemExit):
        remedy = AS_A_SCRIPT
    # The place is the last one in the user's own code, since a library's line would not say what to correct.
    file, line = str(source.path), None
    for frame in extract_tb(error.__traceback__):
        place = Path(frame.filename)
        is_near = place.is_relative_to(source.folder) or place.is_relative_to(source.path.parent)
        # Until a module's own code runs, the frames are Vigilo's and Python's, wherever those are installed.
        has_begun = line or frame.name == "<module>"
        if place == source.path or (is_near and has_begun and "site-packages" not in place.parts):
            file, line = frame.filename, frame.lineno
    said = well_formed(shorten(" ".join("".join(format_exception_only(error)).split()), 500))
    return Problem(f"`{source.reference.name}` could not be imported: {said}", remedy, file=file, line=line)
