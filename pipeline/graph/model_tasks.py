"""Tasks that join the regions' models and subtract them."""

from dataclasses import dataclass

import numpy as np
from scipy import spatial

from radshear.catalogues import sphere
from radshear.pipeline.graph.fit_tasks import Step
from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.noise_tasks import Sums, tally
from radshear.pipeline.graph.workspace import TYPICAL, Workspace
from radshear.pipeline.imaging import field
from radshear.pipeline.sky import sersic
from radshear.pipeline.sky.predict import Part, plan_prediction, predict_part, predict_pixels
from radshear.pipeline.sky.refine import SAME_PLACE
from radshear.pipeline.sky.sources import SOURCE, UNLISTED, Pixels
from radshear.pipeline.sky.spectra import Law


@dataclass(frozen=True)
class Model:
    """The size of a sky model, and of the work of predicting it."""

    sources: int
    unlisted: int
    pixels: int
    parts: int
    law: Law


def merge(space: Workspace, layout: Layout, done: Step, *_: object) -> Model:
    """Join the regions' models, and plan their prediction."""
    step, boxes = done.number, done.boxes
    previous, pixels = space.load_sky(f"sky-{done.start}")
    parts = [previous[field.owners(boxes, previous["ra"], previous["dec"], space.centre) < 0]]
    for number in range(len(boxes)):
        sources, found = space.load_sky(f"region-{step}-{number}")
        parts.append(sources)
        pixels += found
    sky = np.concatenate(parts, dtype=SOURCE)
    origin = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    kept = (sky["row"] != UNLISTED) | (sky["flux"] != 0)
    # Two regions can each find a source that lies on their border.
    tree = spatial.KDTree(sphere.unit_vectors(sky["ra"], sky["dec"]))
    for first, second in tree.query_pairs(SAME_PLACE * layout.fit_pixel, output_type="ndarray"):
        if origin[first] != origin[second] and kept[first] and max(sky["row"][[first, second]]) == UNLISTED:
            kept[second] = False
    sky, pixels = sky[kept], _by_tile(pixels)
    law = layout.settle_slopes(sky)
    space.save_sky(f"sky-{step}", sky, pixels)
    space.save(
        f"errors-{step}", np.sum([space.load(f"errors-{step}-{number}") for number in range(len(boxes))], axis=0)
    )

    plan = plan_prediction(sky, space.visibilities(TYPICAL), layout.samples)
    space.save(f"plan-{step}", np.array([(len(part.members), part.reach, part.degridded) for part in plan]))
    space.save(f"members-{step}", np.concatenate([np.arange(0), *(part.members for part in plan)]))
    return Model(
        int(np.count_nonzero(sky["flux"])),
        int((sky["row"] == UNLISTED).sum()),
        sum(len(part.index) for part in pixels),
        len(plan) + len(pixels),
        law,
    )


def _by_tile(pixels: list[Pixels]) -> list[Pixels]:
    merged = []
    for tile in dict.fromkeys(part.tile for part in pixels):
        parts = [part for part in pixels if part.tile == tile]
        index, place = np.unique(np.concatenate([part.index for part in parts]), return_inverse=True)
        merged.append(Pixels(tile, index, np.bincount(place, np.concatenate([part.flux for part in parts]))))
    return merged


def predict(space: Workspace, step: int, block: int, first: int, stride: int) -> None:
    """Store the sum of every `stride`th part of a model's visibilities in one block."""
    sky, pixels = space.load_sky(f"sky-{step}")
    coverage, plan = space.visibilities(block), space.load(f"plan-{step}").reshape(-1, 3)
    groups = np.split(space.load(f"members-{step}"), np.cumsum(plan[:, 0]).astype(int))
    parts: list[Part | Pixels] = [
        Part(members, reach, bool(kind)) for members, (_, reach, kind) in zip(groups, plan, strict=False)
    ]
    total = np.zeros(len(coverage), np.complex64)
    for part in (parts + list(pixels))[first::stride]:
        if isinstance(part, Part):
            total += predict_part(sky, part, coverage, sersic.table())
        else:
            total += predict_pixels(part, coverage)
    space.save(f"vis-model-{step}-{block}-{first}", total)


def subtract(space: Workspace, layout: Layout, step: int, block: int, *predicted: object) -> Sums:
    """Store a block of the data less the whole model, and tally it."""
    residual = space.visibilities(block).data.copy()
    for first in range(len(predicted)):
        residual -= space.load(f"vis-model-{step}-{block}-{first}")
    space.save(f"vis-data-{step}-{block}", residual)
    return tally(space, layout, step, block)
