"""The result of `evaluate` as text."""

from typing import Any

COLUMNS = {
    "rms": "rms error",
    "delta_e": "median Δε",
    "m": "m",
    "c1": "c1",
    "c2": "c2",
    "rho1": "ρ1",
    "rho2": "ρ2",
    "pull": "rms/e_err",
}


def format_scores(results: dict[str, dict[str, Any]]) -> str:
    """A table for each estimator, with 1σ errors."""
    lines = []
    for estimator in ("network", "fit"):
        lines += ["", f"{estimator:<16}{'usable':>12}" + "".join(f"{title:>14}" for title in COLUMNS.values())]
        for sample, result in results.items():
            scores = result[estimator]
            cells = [f"{scores[name].value:.3f}±{scores[name].error:.3f}" if scores else "-" for name in COLUMNS]
            usable = f"{result['usable']}/{result['galaxies']}"
            lines.append(f"{sample:<16}{usable:>12}" + "".join(f"{cell:>14}" for cell in cells))
    return "\n".join(lines[1:])
