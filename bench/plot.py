"""The speed benchmark's results as bars: a panel for each model and precision."""

from pathlib import Path

from contest import KNAPPER, Result
from matplotlib.figure import Figure

OWN_COLOUR, PEER_COLOUR = "#d9541e", "#8c99a6"


def save(results: list[Result], file: Path) -> None:
    panels = [(one, threads) for one in results for threads in one.median_ms]
    columns = len(panels) // len({(one.model, one.avx2) for one in results})
    rows = len(panels) // columns
    figure = Figure(figsize=(3.4 * columns, 1.6 * rows + 0.4), layout="constrained")
    figure.suptitle("Median milliseconds, input to outputs", fontsize=11)
    for index, (result, threads) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1)
        best = result.best(threads)
        colours = [OWN_COLOUR if name == KNAPPER else PEER_COLOUR for name in best]
        bars = axes.barh(list(best), list(best.values()), color=colours)
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
        axes.set_title(f"{result.title}, {threads} thread{'s' * (threads > 1)}", fontsize=9)
        axes.set(xticks=[], xlim=(0, 1.2 * max(best.values())))
        axes.tick_params(length=0, labelsize=8)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.invert_yaxis()
    figure.savefig(file, dpi=150)
