"""A picture of an explanation. It needs matplotlib, which the extra `nextsym[plot]` installs."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from nextsym.data.observations import RealRuns
from nextsym.data.runs import as_run, quoted
from nextsym.data.stream import Floats
from nextsym.errors import InvalidRequest
from nextsym.schemas.arguments import Symbols, Values
from nextsym.schemas.explanations import Explanation, RealExplanation

_MOST_LABELS = 16  # the rest share a row
_MOST_COORDINATES = 4
_MOST_BANDS = 4000  # more than there are pixels
_MOST_ANNOTATED = 8  # states whose transitions have room for numbers
_PAIRS = np.array(colormaps["tab20"](np.arange(20)))
_COLOURS = np.vstack([_PAIRS[::2], _PAIRS[1::2]]) * [1, 1, 1, 0.35]


def plot_regimes(explanation: Explanation | RealExplanation, sequence: Symbols | Values) -> Figure:
    """The sequence that was explained, over a band for each visit, beside the transitions."""
    columns, names = _heights(explanation, sequence)
    if len(columns[0]) != len(explanation.path):
        cause = "Its length is not that of the explanation's `path`."
        raise InvalidRequest("sequence", cause, "Pass the one that was explained.")
    figure = Figure(figsize=(13, 2.8 + 1.6 * len(columns)), dpi=110, layout="constrained")
    grid = figure.add_gridspec(len(columns), 2, width_ratios=(3.2, 1))
    for index, column in enumerate(columns):
        axes = figure.add_subplot(grid[index, 0])
        _draw_data(axes, column, names)
        _draw_bands(axes, explanation.path)
        axes.set_ylabel(f"coordinate {index}" if len(columns) > 1 else "")
    axes.set_xlabel("position")
    _draw_transitions(figure.add_subplot(grid[:, 1]), explanation.transition)
    colours = _COLOURS[np.arange(explanation.states) % len(_COLOURS)]
    keys = [Patch(color=tuple(c), label=_about(explanation, k)) for k, c in enumerate(colours)]
    legend = figure.legend(handles=keys, loc="outside lower left", ncols=3, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    if explanation.caution:
        figure.suptitle(explanation.caution, fontsize="small", color="firebrick", wrap=True)
    return figure


def _heights(explanation: Explanation | RealExplanation, sequence: Any) -> tuple[Floats, list[str]]:
    """One row a panel, and for symbols the name of each height, the commonest first."""
    if isinstance(explanation, RealExplanation):
        return RealRuns((), sequence, 1 << 62).rows.T[:_MOST_COORDINATES], []
    shares = np.array(explanation.occupancy) @ np.array(explanation.emission)
    labels = [explanation.alphabet[i] for i in np.argsort(-shares, kind="stable")[:_MOST_LABELS]]
    rows: dict[Any, float] = {None: np.nan} | {label: row for row, label in enumerate(labels)}
    heights = [rows.get(symbol, len(labels)) for symbol in as_run("sequence", sequence)]
    others = ["others"] * (len(labels) < len(explanation.alphabet))
    return np.array([heights], float), [*map(quoted, labels), *others]


def _draw_data(axes: Axes, heights: Floats, names: list[str]) -> None:
    positions, is_long = np.arange(1, len(heights) + 1), len(heights) > 500
    if names:
        style = {"markersize": 8, "markeredgewidth": 0.4 if is_long else 1.2}
        axes.plot(positions, heights, "k|", rasterized=is_long, **style)  # type: ignore[arg-type]
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set_ylim(len(names) - 0.5, -0.5)
    else:
        axes.plot(positions, heights, "k-" if is_long else "k.-", linewidth=0.5, markersize=3)


def _draw_bands(axes: Axes, path: list[int]) -> None:
    if path:
        shown = np.array(path[:: -(-len(path) // _MOST_BANDS)]) % len(_COLOURS)
        extent = (0.5, len(path) + 0.5, *axes.get_ylim())
        axes.imshow(_COLOURS[shown][None], extent=extent, aspect="auto", interpolation="nearest")


def _draw_transitions(axes: Axes, transition: list[list[float]]) -> None:
    axes.imshow(transition, cmap="Greys", vmin=0, vmax=1)
    states = range(len(transition))
    axes.set(title="Transitions", xlabel="to", ylabel="from", xticks=states, yticks=states)
    if len(states) <= _MOST_ANNOTATED:
        for (row, column), chance in np.ndenumerate(transition):
            colour, size = "white" if chance > 0.5 else "black", min(44 / len(states), 10)
            text = f"{chance:.1%}" if 0.001 < chance < 0.999 else f"{chance:.2%}"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)


def _about(explanation: Explanation | RealExplanation, state: int) -> str:
    about = f"State {state} ({explanation.occupancy[state]:.0%})"
    if isinstance(explanation, Explanation):
        row = explanation.emission[state]
        likeliest = np.argsort(row)[::-1][:2]
        listed = (f"{quoted(explanation.alphabet[i])} at {row[i]:.0%}" for i in likeliest)
        return f"{about}: {', '.join(listed)}"
    mean, deviation = explanation.means[state], explanation.standard_deviations[state]
    return about if isinstance(mean, list) else f"{about}: {mean:.4g} ± {deviation:.3g}"
