import pytest

from tests.datasets import coco


@pytest.fixture
def clean(extracted, tmp_path_factory):
    """The extraction that every spelling of the test dataset should give."""
    return extracted(coco(tmp_path_factory.mktemp("clean")))
