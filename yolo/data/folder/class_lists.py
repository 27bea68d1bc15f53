"""The names of YOLO's class numbers: each label file is read by the list nearest to it."""

import re
from collections.abc import Callable
from itertools import chain, pairwise
from typing import NamedTuple

from yolo.data.dataset import LAYOUT_FILE, LabelFile
from yolo.data.tree import ancestors, base_of, folder_of
from yolo.errors import UserError, listing
from yolo.utils.text import name_key, tidy

# How far a list is trusted over another for the same labels; the lowest wins.
WRITTEN, DESCRIPTOR, USUAL, UNUSUAL = range(4)
USUAL_NAMES = re.compile(r".*(classes\.txt|\.names|\.labels)", re.IGNORECASE)
UNUSUAL_NAMES = re.compile(r"(class|labels?|names|class_?(names|list)|label_?list)\.txt", re.I)


class ClassList(NamedTuple):
    file: str
    trust: int
    names: dict[int, str]  # by line, from 0, if it is a text file


def from_text(name: str, text: str) -> ClassList:
    trust = USUAL if USUAL_NAMES.fullmatch(base_of(name)) else UNUSUAL
    return ClassList(name, trust, dict(enumerate(text.rstrip().splitlines())))


def name_classes(
    files: list[LabelFile],
    first_lines: dict[str, dict[str, int]],
    lists: list[ClassList],
    scope_of: Callable[[str], str],
) -> set[str]:
    """Put names in place of numbers, or a fault on the file. Gives the lists that were used."""
    by_scope: dict[str, list[ClassList]] = {}
    for one in sorted(lists, key=lambda one: (one.trust, one.file.count("/"))):
        tidied = {number: tidy(name) for number, name in sorted(one.names.items())}
        by_scope.setdefault(scope_of(one.file), []).append(one._replace(names=tidied))
    groups: dict[tuple[str, ...], list[LabelFile]] = {}
    for file in files:
        scopes = tuple(folder for folder in ancestors(file.name) if folder in by_scope)
        groups.setdefault(scopes, []).append(file)

    used = set()
    for scopes, group in groups.items():
        numbers = {int(number) for file in group for number in first_lines.get(file.name, ())}
        # Labels without a list of their own share the others', if those agree.
        tiers = [by_scope[scope] for scope in scopes] or [[*chain(*by_scope.values())]]
        try:
            source, names = _names([tier for tier in tiers if tier], numbers, group[0].name)
        except UserError as error:
            for file in group:
                file.fault = file.fault or str(error)
            continue
        used.add(source)
        classes = [name for name in names.values() if name]
        for file in group:
            file.classes = classes
            _rename(file, first_lines.get(file.name, {}), names, source)
    return used - {""}


def _names(
    tiers: list[list[ClassList]], numbers: set[int], labels: str
) -> tuple[str, dict[int, str]]:
    if not tiers:
        return "", {number: str(number) for number in sorted(numbers)}
    best, *rivals = sorted(tiers[0], key=lambda one: (one.trust, one.file.count("/")))
    names = _without_spacing(best, numbers)
    for other in [*rivals, *(one for tier in tiers[1:] for one in tier)]:
        theirs = _without_spacing(other, set())
        if all(name_key(names[n]) == name_key(theirs[n]) for n in names.keys() & theirs.keys()):
            names = dict(sorted((theirs | names).items()))  # labelImg writes only those it has seen
        elif other in rivals and best.trust != WRITTEN:
            depths = {one.file.count("/") for one in (best, other)}
            reordered = sorted(names.values()) == sorted(theirs.values())
            if reordered or (other.trust == best.trust and len(depths) == 1):
                raise UserError(
                    f"{best.file} and {other.file} list different classes for the labels in "
                    f"{folder_of(labels)}/; keep one, or give `names` in {LAYOUT_FILE}"
                )
    return best.file, names


def _without_spacing(one: ClassList, numbers: set[int]) -> dict[int, str]:
    """A blank line keeps its number, unless the file is evenly spaced and the labels show that."""
    lines = [number for number, name in one.names.items() if name]
    if one.trust < USUAL or lines == list(range(len(lines))):
        return one.names
    packed = dict(enumerate(one.names[line] for line in lines))
    is_spaced = len({after - before for before, after in pairwise(lines)}) <= 1
    if not is_spaced or not numbers <= packed.keys():
        return one.names
    if numbers <= set(lines) and any(packed[number] != one.names[number] for number in numbers):
        raise UserError(
            f"{one.file}: a blank line may or may not be a class number; name it, or remove it"
        )
    return packed


def _rename(file: LabelFile, lines: dict[str, int], names: dict[int, str], source: str) -> None:
    for number, line in lines.items():
        if not names.get(int(number)) and not file.fault:
            known = [number for number, name in names.items() if name]
            why = "leaves it blank" if int(number) in names else f"names {listing(known)}"
            file.fault = f"{file.name}, line {line}: class {number} has no name; {source} {why}"
    for annotation in file.images[0].annotations:
        annotation.label = names.get(int(annotation.label)) or annotation.label
