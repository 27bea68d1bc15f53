"""Which picture a label belongs to."""

from collections import defaultdict
from urllib.parse import unquote

from yolo.core.pictures import SUFFIXES, UNSUPPORTED_SUFFIXES, BadPicture
from yolo.data.dataset import Found, LabelFile, LabelledImage
from yolo.data.folder.batches import Batches, Named, batch_of
from yolo.data.folder.layout import Part
from yolo.data.split_names import split_named_in
from yolo.data.tree import (
    FileTree,
    base_of,
    folder_of,
    is_foreign,
    joined,
    path_key,
    stem_of,
    without_suffix,
)
from yolo.errors import listing

PICTURE_SUFFIXES = SUFFIXES + UNSUPPORTED_SUFFIXES


def is_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_SUFFIXES)


class Pictures:
    """The pictures that labels can refer to, by base name and by stem."""

    def __init__(self, tree: FileTree, names: list[str]) -> None:
        self.tree, self.names = tree, names
        self._index: dict[str, Named] = defaultdict(dict)
        for name in names:
            folder, base = folder_of(name), path_key(base_of(name))
            for key in (base, base.rpartition(".")[0]):
                self._index[key].setdefault(folder, []).append(name)

    def named(self, name: str) -> Named:
        """Those with this base name, or with this stem if it has no extension."""
        base = base_of(name)
        found = self._index.get(path_key(base))
        return found or ("%" in base and self._index.get(path_key(unquote(base)))) or {}

    def find(self, image: LabelledImage) -> Found:
        if not image.file:
            raise BadPicture(f"{image.name}: missing, but labelled in {image.origins[0]}")
        return Found(self.tree.root / image.file, image.file, image.moved)


def pair_tables(files: list[LabelFile], format: str, pictures: Pictures, parts: list[Part]) -> None:
    """Each entry is looked for in its file's usual folders, and then by its base name."""
    tree, find, strays = pictures.tree, pictures.find, []
    for file in files:
        given = [part.images for part in parts if part.annotations == file.name and part.images]
        folders = given or _folders_of_table(tree, file.name)
        for image in file.images:
            named, image.finder = pictures.named(image.name), find
            if named or not is_picture(image.name):
                found = filter(None, (tree.file(joined(one, image.name)) for one in folders))
                image.file = next((p for p in found if not named or folder_of(p) in named), None)
            if named and not image.file:
                strays.append((file, image, named))
    if not strays:
        return

    batches = Batches([pictures.named(image.name) for file in files for image in file.images], [])
    splits = set(map(split_named_in, set(map(folder_of, pictures.names)))) - {None}
    for file, image, named in strays:
        name = image.name
        if is_foreign(name):
            places = set(named)
        else:
            places = named.keys() & batches.allowed(folder_of(file.name))
            if (split := split_named_in(file.name)) in splits:
                # Where a split has its own folder, another split's namesake is another picture.
                own = {folder for folder in places if split_named_in(folder) == split}
                places = own or {folder for folder in places if not split_named_in(folder)}
        matches = sorted(match for folder in places for match in named[folder])
        if matches[1:] and (format == "csv" or not is_foreign(name)):
            matches = _likeliest(matches, name, file.name)
        if matches[1:]:
            text = f"{file.name}: the image {name} could be any of {listing(matches)}"
            file.fault = file.fault or text
        elif matches:
            image.file, image.moved = matches[0], not f"/{matches[0]}".endswith(f"/{name}")


def _likeliest(matches: list[str], name: str, table: str) -> list[str]:
    """Those whose path ends as the name does; of these, the ones in the table's own batch."""
    key = f"/{path_key(name)}"
    if ends := [match for match in matches if key.endswith(f"/{path_key(match)}")]:
        return [max(ends, key=len)]
    matches = [match for match in matches if f"/{path_key(match)}".endswith(key)] or matches
    batch = set(batch_of(without_suffix(table)))
    shared = [len(batch.intersection(batch_of(folder_of(match)))) for match in matches]
    most = max(shared)
    return [match for match, count in zip(matches, shared, strict=True) if count == most]


def _folders_of_table(tree: FileTree, table: str) -> list[str]:
    beside, subset = folder_of(table), stem_of(table).removeprefix("instances_")
    places = [
        joined(start, below)
        for below in (subset, f"images/{subset}", ".", "images", "data")
        for start in (beside, folder_of(beside))
    ]
    return [place for place in dict.fromkeys(places) if place in tree.folders]


def pair_files(files: list[LabelFile], format: str, pictures: Pictures, parts: list[Part]) -> None:
    """For formats of one file a picture: each goes with its namesake in its own batch."""
    candidates = [_candidates(file.images[0], pictures) for file in files]
    batches = Batches(candidates, parts)
    for file, named in zip(files, candidates, strict=True):
        matches = batches.nearest(folder_of(file.name), named)
        if matches[1:]:  # a.jpg is not A.jpg, nor the raw file beside it
            matches = [name for name in matches if stem_of(name) == stem_of(file.name)] or matches
            matches = [name for name in matches if name.lower().endswith(SUFFIXES)] or matches
        # Even where it is in doubt, a picture of the only folder tells the fault's split.
        file.images[0].file = matches[0] if len(set(map(folder_of, matches))) == 1 else None
        if matches[1:]:
            file.fault = file.fault or f"{file.name} could label any of {listing(matches)}"

    taken, find = {file.images[0].file for file in files}, pictures.find
    for file, named in zip(files, candidates, strict=True):
        image, folder = file.images[0], folder_of(file.name)
        if not image.file and len(named) == 1 and format != "yolo":
            # The only picture of that name, though in another batch.
            ((elsewhere, (name, *others)),) = named.items()
            if not others and name not in taken and batches.share_split(folder, elsewhere):
                image.file = name
        home = batches.home(folder)
        if image.file and home and not batches.is_near(folder, folder_of(image.file)):
            # YOLO labels have no name or size to confirm it, and the namesake may be a mask.
            image.file, image.moved = None if format == "yolo" else image.file, True
        if not image.file:
            image.name = joined(home or folder, stem_of(file.name))
        elif format != "voc":  # a VOC picture's side of a held-out split follows its id
            image.name = image.file
        image.finder = find


def _candidates(image: LabelledImage, pictures: Pictures) -> Named:
    """Files get renamed in pairs, and the name written inside is left as it was."""
    label, written = image.origins[0], image.name
    stem, by_written = stem_of(label), pictures.named(written) if written else {}
    if by_written and stem_of(written) == stem:
        image.name, place = base_of(written), folder_of(joined(folder_of(label), written))
        if "/" in written and place in by_written:  # LabelMe's path starts at the label file
            return {place: by_written[place]}
    elif not by_written or pictures.named(stem):
        image.name = stem
    return pictures.named(image.name)
