"""The words by which a path or a key names a split."""

import re
from functools import lru_cache

TRAINVAL = "trainval"  # train, without what val also holds

_SPLITS = {
    **dict.fromkeys(["train", "training", "trn", "训练"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "validating", "验证"], "val"),
    **dict.fromkeys(["eval", "evaluation"], "val"),
    **dict.fromkeys(["test", "testing", "tst", "测试"], "test"),
    TRAINVAL: TRAINVAL,
}
_AFFIX = "(?:sets?|data(?:set)?|images?|imgs?|labels?|list|集)?"
SPLIT_WORD = re.compile(
    rf"(?<![a-z]){_AFFIX}({'|'.join(_SPLITS)}){_AFFIX}(?![a-z])"
    r"|(?:^|(?<=/))dev(?=$|/|\.\w+$)"  # only by itself: `test-dev` is a test split
)
# Words that say what a folder holds, and not which batch it is.
ROLE_WORD = re.compile(
    r"(?<![a-z])(jpe?gimages|(image|img|picture|pic|photo|frame|label|annotation|ann|anno|xml|txt"
    r"|json|jpg|png)s?)(?![a-z])"
)
_TRAIN_AND_VAL = re.compile(r"train[-_+ ]val(id|idation)?(?![a-z])")


@lru_cache(maxsize=1024)  # it is asked of each picture's folder
def split_named_in(path: str) -> str | None:
    """`train`, `val`, `test` or TRAINVAL, from the last word of a path that means one of them."""
    words = SPLIT_WORD.findall(_TRAIN_AND_VAL.sub(TRAINVAL, path.lower()))
    return _SPLITS.get(words[-1], "val") if words else None


def only_names_a_split(word: str) -> bool:
    """True of `val2017` and `valid_images`, but not of `cat_val` or `validation_plots`."""
    rest = ROLE_WORD.sub("", SPLIT_WORD.sub("", word.lower()))
    return bool(split_named_in(word)) and not re.search("[a-z]", rest)


def split_name(name: str) -> str:
    """`val` for `Valid` and the like. Other names stay."""
    split = _SPLITS.get(name.lower(), name)
    return "train" if split == TRAINVAL else split
