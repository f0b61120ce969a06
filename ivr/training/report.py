"""An evaluation as one HTML page, with its plots inside it."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import ndtri

from ivr.errors import InputError
from ivr.training.evaluation import Results
from ivr.training.rates import Trials

_DET_TICKS = np.array([0.01, 0.1, 1, 5, 20, 50])


def write_report(results: Results, summary: Mapping[str, str], folder: Path) -> Path:
    trials = results.trials()
    plots, tables = {}, {}
    if trials.has_both:
        plots = {"Detection error trade-off": _det_plot(trials), "Scores": _histograms(trials)}
        curve = trials.curve()
        even = curve.thresholds[np.abs(curve.false_rejections - curve.false_acceptances).argmin()]
        tables = {title: list(_rows(trials, groups, even)) for title, groups in _groups(results, trials).items()}
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
    page = folder / "index.html"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        page.write_text(template.render(summary=summary, plots=plots, tables=tables), encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write the report to {folder}: {error.strerror}") from error
    return page


def _groups(results: Results, trials: Trials) -> dict[str, dict[str, NDArray[np.bool_]]]:
    words = sorted({word for test in results.tests for word in test.words})
    genders = np.array([test.gender for test in results.tests])[trials.rows]
    return {
        "Word": {word: np.array([word in test.words for test in results.tests])[trials.rows] for word in words},
        "Gender": {gender or "not given": genders == gender for gender in sorted(set(genders.tolist()))},
        "Claimed speaker": {speaker: trials.claimed == speaker for speaker in results.genders},
    }


def _rows(trials: Trials, groups: Mapping[str, NDArray[np.bool_]], threshold: float) -> Iterator[tuple[object, ...]]:
    for name, chosen in groups.items():
        own = trials[chosen]
        owners, impostors = own.scores[own.genuine], own.scores[~own.genuine]
        yield (
            name,
            len(owners),
            len(impostors),
            f"{own.curve().equal_error_rate():.2%}" if own.has_both else "",
            f"{np.mean(owners <= threshold):.2%}" if len(owners) else "",
            f"{np.mean(impostors > threshold):.2%}" if len(impostors) else "",
        )


def _det_plot(trials: Trials) -> Markup:
    axes, curve, ticks = _axes(), trials.curve(), ndtri(_DET_TICKS / 100)
    rates = np.clip([curve.false_acceptances, curve.false_rejections], 1e-6, 1 - 1e-6)
    axes.plot(*ndtri(rates))
    axes.plot(ticks, ticks, color="grey", linestyle=":")
    labels = [f"{tick:g}" for tick in _DET_TICKS]
    axes.set(
        xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], xticks=ticks, yticks=ticks, xticklabels=labels, yticklabels=labels
    )
    axes.set(xlabel="False acceptances (%)", ylabel="False rejections (%)")
    return _svg(axes)


def _histograms(trials: Trials) -> Markup:
    axes, scored = _axes(), trials[np.isfinite(trials.scores)]
    edges = np.histogram_bin_edges(scored.scores, 60).tolist()
    for label, side in (("Impostors", ~scored.genuine), ("True speakers", scored.genuine)):
        if side.any():
            axes.hist(scored.scores[side], edges, density=True, histtype="stepfilled", alpha=0.6, label=label)
            axes.legend()
    axes.set(xlabel="Log-likelihood ratio", ylabel="Density")
    return _svg(axes)


def _axes() -> Axes:
    axes = Figure(figsize=(5, 4), layout="constrained").add_subplot()
    axes.grid(alpha=0.3)
    return axes


def _svg(axes: Axes) -> Markup:
    assert isinstance(axes.figure, Figure)
    drawing = io.StringIO()
    axes.figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Markup("<svg" + drawing.getvalue().partition("<svg")[2])
