"""The result of `shear` as text."""

from typing import Any


def _figures(mean: Any) -> str:
    parts = (f"{name} = {mean[name]:+.4f} ± {mean[f'{name}_err']:.4f}   " for name in ("g1", "g2"))
    return f"{''.join(parts)}{mean['n']} galaxies"


def format_shear(result: Any) -> str:
    """The mean, any bins and profile, and the effective densities."""
    lines = [_figures(result.mean._asdict())]
    if len(result.bins):
        lines += ["", *(f"{row['low']:>10.4g} to {row['high']:<10.4g}{_figures(row)}" for row in result.bins)]
    if result.profile is not None:
        lines += ["", f"{'bin':>4}{'arcmin':>10}{'tangential':>12}{'cross':>10}{'error':>10}"]
        lines += [
            f"{row['bin']:>4}{row['theta']:>10.3g}{row['g_t']:>+12.4f}{row['g_x']:>+10.4f}{row['g_err']:>10.4f}"
            for row in result.profile
            if row["pairs"]
        ]
    lines += ["", f"{'above µJy':>10}{'galaxies':>10}{'n_eff/arcmin²':>15}{'error of g':>12}"]
    lines += [
        f"{1e6 * row['flux']:>10.4g}{row['n']:>10}{row['n_eff']:>15.2f}{row['g_err']:>12.4f}"
        for row in result.densities
    ]
    return "\n".join(lines)
