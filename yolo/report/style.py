"""What the figures share."""

from contextlib import AbstractContextManager

import matplotlib.style
from matplotlib.figure import Figure

GREEN, RED, BLUE, GREY, VIOLET = "#12a33a", "#e02020", "#1f77b4", "#9a9a9a", "#9b30d9"

RC_PARAMS = {
    "text.parse_math": False,  # class names are text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}


def figure_style() -> AbstractContextManager[None]:
    """Draw and save inside this. It starts from the defaults, so no matplotlibrc has a say."""
    return matplotlib.style.context(RC_PARAMS, after_reset=True)


def titled(title: str, synthetic: bool) -> str:
    return f"{title} (synthetic data)" if synthetic else title


def new_figure(title: str, synthetic: bool, width: float = 7.5, height: float = 4.6) -> Figure:
    """Margins are fixed in inches: fitting them would draw every figure twice."""
    figure = Figure((width, height), dpi=110)
    figure.text(0.5, 1 - 0.3 / height, titled(title, synthetic), ha="center", size=12)
    figure.subplots_adjust(0.8 / width, 0.6 / height, 1 - 0.25 / width, 1 - 0.55 / height)
    return figure
