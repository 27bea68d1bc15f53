"""The manual's examples, so that tests run the very lines that users copy."""

import re

from tests.imports import ROOT


def example(page, heading):
    section = (ROOT / "docs" / page).read_text().partition(f"# {heading}\n")[2]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
