"""A profile's `variants` block: which variants it has, and which of them a problem belongs to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from vigilo.loading.documents.document import Document
from vigilo.loading.documents.overrides import VARIANTS
from vigilo.loading.documents.sources import Source, read_document
from vigilo.model.errors import InputError, Problem, Problems, suggest
from vigilo.model.labels import label_problem

EXAMPLE = "`variants: {small: {agent.model: small}}`"


def choose_variants(source: Source, chosen: Sequence[str] = ()) -> list[str]:
    """Gives the `chosen` names, or else all of the profile's, in order. Raises InputError."""
    document, problems = read_document(source, "profile"), Problems()
    names = variant_names(document, problems, chosen)
    problems.raise_if_any()
    return names


def variant_names(document: Document, problems: Problems, chosen: Sequence[str] = ()) -> list[str]:
    """Gives those of the `chosen` that can be applied, or else all that can. Whatever is wrong goes to `problems`."""
    block = document.value.get(VARIANTS)
    if not isinstance(block, dict | None):
        problems.add(Problem("this is not a mapping of names", f"Write it as {EXAMPLE}.", (VARIANTS,)), document.locate)
        return []
    block = block or {}
    problems.extend(_faults(document, block), document.locate)
    for index, name in enumerate(chosen):
        if name in chosen[:index]:
            problems.add(Problem(f"`{name}` is given twice", "Name each variant once.", file="--variant"))
        elif name not in block:
            remedy = suggest(name, block) if block else f"It has no variants. Add some, as in {EXAMPLE}."
            problems.add(Problem(f"{document.name} has no variant `{name}`", remedy, file="--variant"))
    return [name for name in chosen or block if name in block and isinstance(block[name], dict | None)]


def _faults(document: Document, block: Mapping[str, object]) -> Iterator[Problem]:
    """Yields the faults of the block itself. A variant's keys and values are checked when it is applied."""
    yield from (flaw for place, flaw in document.flaws.items() if place[:1] == (VARIANTS,) and len(place) <= 2)
    for name, changes in block.items():
        if problem := label_problem(name):
            yield Problem(problem.message, "Rename the variant, since its name labels its runs.", (VARIANTS, name))
        if not isinstance(changes, dict | None):
            remedy = "Write keys as for `--set`, such as `{agent.model: small}`, or `{}` for the profile as it is."
            yield Problem("a variant is a mapping of keys to their new values", remedy, (VARIANTS, name))


def merged(found: Mapping[str | None, Sequence[Problem]]) -> list[Problem]:
    """Takes the problems of each variant, with None for the profile as it is, and gives every problem once.

    One that only some variants have, and that is located outside them, is made to say which.
    """
    owners: dict[Problem, list[str | None]] = {}
    for name, problems in found.items():
        for problem in dict.fromkeys(problems):
            owners.setdefault(problem, []).append(name)
    return [
        problem
        if None in names or len(names) == len(found) or problem.path[:1] == (VARIANTS,)
        else replace(problem, message=f"with the variant {' or '.join(f'`{n}`' for n in names)}, {problem.message}")
        for problem, names in owners.items()
    ]


def merged_error(errors: Mapping[str | None, InputError]) -> InputError:
    """Joins the errors of the variants as `merged` does. A sound variant has an error that holds no problem."""
    problems = merged({name: error.problems for name, error in errors.items()})
    return InputError(*problems, omitted=max(error.omitted for error in errors.values()))
