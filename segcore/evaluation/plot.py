"""Boundary F over time, as in figure 6 of Wang and Collomosse."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from segcore.evaluation.scoring import Scores


def plot_boundaries(scores: Scores, path: Path, title: str) -> None:
    """Draw each annotated frame's F, precision and recall, in the format of the path's suffix."""
    figure = Figure(figsize=(8, 4), dpi=120, layout="constrained")
    axes = figure.subplots()
    frames = list(scores.boundaries)
    for measure, name, colour, width in (
        ("f", "F-measure", "#c0392b", 2.2),
        ("precision", "Precision", "#2471a3", 1),
        ("recall", "Recall", "#7f8c8d", 1),
    ):
        axes.plot(
            frames,
            [getattr(counts, measure) for counts in scores.boundaries.values()],
            label=f"{name} ({getattr(scores.berkeley, measure):.3f} overall)",
            color=colour,
            linewidth=width,
            marker="o" if len(frames) <= 40 else "",
            markersize=2 + width,
            zorder=2 + width,
            clip_on=False,
        )
    axes.set(xlabel="Frame", ylabel="Boundary score", ylim=(0, 1))
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path)
