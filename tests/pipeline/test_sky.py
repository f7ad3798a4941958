import json

import numpy as np
import pytest
import xarray as xr
from astropy.table import Table, vstack

from radshear.catalogues import sphere
from radshear.catalogues.flags import Flag
from radshear.pipeline.commands.evaluate import match
from radshear.pipeline.config import Config
from radshear.pipeline.graph.cycles import Cycles
from radshear.pipeline.graph.noise_tasks import Noise
from radshear.pipeline.sky import refine, verdicts
from radshear.pipeline.sky.sources import blank_sources


def errors(catalogue, truth):
    return np.column_stack([catalogue[f"fit_{name}"] - truth[name] for name in ("e1", "e2")])


@pytest.fixture(scope="module")
def lattice(galaxies):
    """144 galaxies of 60 µJy, 12″ apart."""
    rng = np.random.default_rng(5)
    places = 12.0 * (np.indices((12, 12)).reshape(2, -1).T - 5.5) + rng.uniform(-1, 1, (144, 2))
    e = rng.uniform(0, 0.6, 144) * np.exp(2j * np.pi * rng.random(144))
    return galaxies(
        [(x, y, 60, rng.uniform(0.4, 0.9), e, rng.uniform(0.7, 2)) for (x, y), e in zip(places, e, strict=True)]
    )


@pytest.fixture
def measure(run_for_shapes, observe, tmp_path_factory):
    """The catalogue and folder of a run on `truth` that lists `listed`."""

    def go(truth, listed, observation=(), **options):
        folder = tmp_path_factory.mktemp("run")
        if listed is not None:
            listed["ra", "dec"].write(folder / "list.fits")
        path = observe(truth, **dict(observation)).measurement_set
        return run_for_shapes(path, folder, listed and folder / "list.fits", until="facets", **options), folder

    return go


def test_the_fit_is_unbiased_with_honest_errors_and_refines_positions(measure, lattice):
    listed, angle = lattice.copy(), np.random.default_rng(0).uniform(0, 2 * np.pi, len(lattice))
    listed["ra"] += 0.5 * np.cos(angle) / 3600 / np.cos(np.radians(30))
    listed["dec"] += 0.5 * np.sin(angle) / 3600
    catalogue, folder = measure(lattice, listed)
    assert (catalogue["flags"] == Flag.NOT_MEASURED).mean() > 0.97
    assert np.std(errors(catalogue, lattice) / catalogue["fit_e_err"][:, None]) == pytest.approx(1, abs=0.15)
    assert np.std((catalogue["flux"] - lattice["flux"]) / catalogue["flux_err"]) == pytest.approx(1, abs=0.25)
    assert [np.median(catalogue[name] / lattice[name]) for name in ("flux", "hlr")] == pytest.approx([1, 1], abs=0.03)
    offsets = sphere.unit_vectors(catalogue["fit_ra"], catalogue["fit_dec"]) - sphere.unit_vectors(
        lattice["ra"], lattice["dec"]
    )
    assert np.linalg.norm(offsets, axis=1).max() < 0.15 * sphere.ARCSEC
    assert (catalogue["ra"] == listed["ra"]).all()
    summary = json.loads((folder / "summary.json").read_text())["pointings"]["pointing"]
    assert summary["noise_jy_per_beam"] < 1.05 * summary["thermal_noise_jy_per_beam"] < summary["noise_by_step"][0]


def test_unlisted_bright_sources_inside_and_outside_the_list_do_no_harm(measure, lattice, galaxies):
    bright = galaxies(
        [
            (0, 0, 1e5, 0.001, 0j, 1),
            (36, -24, 2e4, 0.4, 0.3j, 1.4),
            (-900, 1500, 5e4, 0.2, 0.2 + 0j, 1),
            (130, 20, 1e3, 1, 0j, 1),
        ]
    )
    quiet, _ = measure(lattice, lattice)
    loud, _ = measure(vstack([lattice, bright]), lattice)
    assert (loud["flags"] == Flag.NOT_MEASURED).mean() > 0.9
    assert np.std(errors(loud, lattice)) < 1.1 * np.std(errors(quiet, lattice))


def test_without_a_list_galaxies_are_found_and_sidelobes_are_not(measure, lattice, galaxies):
    truth = vstack([lattice, galaxies([(0, 0, 2e4, 0.1, 0j, 1), (84, 84, 150, 3.5, 0.1j, 1)])])
    catalogue, _ = measure(truth, None, field_size=0.06)
    assert (match(truth, catalogue) >= 0).mean() > 0.99 and match(truth, catalogue)[-1] >= 0
    assert (match(catalogue, truth) >= 0).all()


def test_pure_noise_gives_an_empty_catalogue(run, observe, galaxies, tmp_path):
    assert len(run(observe(galaxies([(0, 0, 0, 1, 0j, 1)])).measurement_set, tmp_path, field_size=0.1)) == 0
    assert {"id", "e1", "flags"} <= set(Table.read(tmp_path / "catalogue.fits").colnames)
    assert xr.open_zarr(tmp_path / "pointing" / "facets.zarr").sizes["source"] == 0


def test_overlapping_galaxies_share_their_light_and_each_facet_holds_one(measure, galaxies):
    pair = galaxies([(0, 0, 600, 0.9, 0.3 + 0j, 1), (1.3, 1.0, 400, 0.7, -0.3j, 1.3)])
    catalogue, folder = measure(pair, pair)
    assert list(catalogue["flux"]) == pytest.approx(list(pair["flux"]), rel=0.04)
    assert np.abs(errors(catalogue, pair)).max() < 0.03
    assert (catalogue["blendedness"] > 0.02).all()
    _, alone = measure(pair[:1], pair[:1], weighting="natural")
    _, subtracted = measure(pair, pair[:1], weighting="natural")
    first, second = (xr.open_zarr(path / "pointing" / "facets.zarr")["dirty"].values[0] for path in (alone, subtracted))
    assert np.abs(first - second).max() < 0.03 * first.max()
    assert xr.open_zarr(folder / "pointing" / "facets.zarr").attrs["subtracted"]


def test_lobes_and_rings_are_subtracted_and_flagged(measure, lattice, galaxies):
    core = [(0, 0, 150, 0.3, 0j, 1), (24, 24, 0, 1, 0j, 1)]
    lobes = [(3 * side, 1 * side, 500, 0.6, 0.2 + 0j, 0.5) for side in (-1, 1)]
    ring = [(24 + 1.2 * np.cos(a), 24 + 1.2 * np.sin(a), 100, 0.3, 0j, 0.5) for a in np.arange(40) * np.pi / 20]
    giant = [(-140, 0, 2e4, 14, 0.3j, 1)]
    listed = vstack([galaxies(core), lattice])
    catalogue, folder = measure(vstack([listed, galaxies(lobes + ring + giant)]), listed, field_size=0.12)
    assert catalogue["flags"][0] & Flag.MULTIPLE
    assert catalogue["flags"][1] & (Flag.MULTIPLE | Flag.BAD_FIT)
    summary = json.loads((folder / "summary.json").read_text())["pointings"]["pointing"]
    assert summary["noise_jy_per_beam"] < 1.1 * summary["thermal_noise_jy_per_beam"]
    assert (catalogue["flags"][2:] == Flag.NOT_MEASURED).mean() > 0.85


def test_a_point_source_is_unresolved(measure, galaxies):
    points = galaxies([(0, 0, 5000, 0.001, 0j, 1), (30, 0, 40, 0.001, 0j, 1), (0, 30, 10, 0.001, 0j, 1)])
    assert all(flags & Flag.UNRESOLVED for flags in measure(points, points)[0]["flags"])


@pytest.fixture
def cycle(monkeypatch):
    """The cycles, and the stride of each, if they leave these noises and absorb this share."""

    def go(noises, absorbed=0, **sky):
        strides = []

        def step(self, label, regions, rules):
            self.noises.append(Noise(noises[len(strides)], 1, 1, 1, (0, 0, 0), absorbed))
            strides.append(rules.stride)
            yield []

        monkeypatch.setattr(Cycles, "_step", step)
        for name in ("_peel", "_settle_smearing"):
            monkeypatch.setattr(Cycles, name, lambda *args: iter(()))
        stand_in = type("StandIn", (), {"regions": [None], "name": "field", "progress": lambda share: None})
        cycles = Cycles(stand_in, stand_in, Config(sky=sky), [Noise(9, 1, 1, 1, (0, 0, 0), 0)])
        list(cycles.run(fit=True))
        return cycles, strides

    return go


@pytest.mark.parametrize(
    ("noises", "best", "diverged"), [([5, 3, 2.999, 1], 3, None), ([5, 3, 4, 1], 2, 3), ([5, np.nan], 1, 2)]
)
def test_cycles_stop_when_the_noise_does_and_go_back_if_it_rises(cycle, noises, best, diverged):
    cycles, strides = cycle(noises)
    assert (cycles.best, cycles.diverged, set(strides)) == (best, diverged, {1})


@pytest.mark.parametrize(
    ("noises", "most", "damped"), [([5, 3, 3, 3], 8, [4]), ([5, 4, 3, 2, 2, 2], 8, [4, 6]), ([5, 4, 3], 3, [3])]
)
def test_a_crowded_field_ends_on_a_damped_cycle(cycle, noises, most, damped):
    cycles, strides = cycle(noises, absorbed=0.2, cycles=most)
    assert cycles.best == damped[-1] and [n for n, stride in enumerate(strides, 1) if stride < 1] == damped


def test_damping_spares_sources_that_are_new_dropped_or_much_changed():
    before, after = np.ones((2, 4, 7))
    before[:, 0], after[:, 0] = (10, 0, 10, 10), (11, 6, 0, 1000)
    held = refine._held_back(before, after, np.tile(np.eye(7), (4, 1, 1)), stride=0.6)
    assert held[:, 0] == pytest.approx([10.6, 6, 0, 1000], rel=1e-3) and (held[:, 1:] == 1).all()


def test_only_the_sources_that_ran_away_are_marked():
    sources = blank_sources(np.array([1.0, 2, 3]), np.zeros(3))
    sources["flux"], sources["flux_err"] = 10, 1
    later = sources[::-1].copy()
    later["flux"] = 30, 11, 10
    assert verdicts.changed(sources, later).tolist() == [False, False, True]


def test_a_bright_radio_galaxy_with_a_jet_and_lobes_does_little_harm(measure, lattice, galaxies):
    rng = np.random.default_rng(1)
    jet = [(100 + 0.25 * n, 0.01 * n**2, 400, 0.1, 0j, 1) for n in range(25)]
    lobes = [
        (100 + 7 * side + x, 5 * side + y, 1500, 0.5, 0j, 0.5)
        for side in (-1, 1)
        for x, y in rng.normal(0, 1.2, (30, 2))
    ]
    quiet, _ = measure(lattice, lattice)
    loud, _ = measure(vstack([lattice, galaxies(jet + lobes)]), lattice)
    assert np.std(errors(loud, lattice)) < 1.1 * np.std(errors(quiet, lattice))
