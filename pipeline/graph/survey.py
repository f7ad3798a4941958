"""One catalogue from the outcomes of several pointings."""

import numpy as np
from astropy.table import Table
from scipy import spatial

from radshear.catalogues import schema, sphere
from radshear.catalogues.sources import SourceList
from radshear.pipeline.graph.pointing import Outcome
from radshear.pipeline.imaging.field import owners
from radshear.pipeline.reading.pointings import Pointing


def join(finished: list[tuple[Pointing, Outcome]], sources: SourceList | None) -> Table:
    """Each source is taken from the nearest pointing that covers it, a choice that its noise cannot sway."""
    rows = np.concatenate([schema.blank_rows(0), *(outcome.rows for _, outcome in finished)])
    counts = [len(outcome.rows) for _, outcome in finished]
    names = np.repeat(np.array([pointing.name for pointing, _ in finished], str), counts)
    centres = np.repeat(np.array([pointing.centre for pointing, _ in finished]).reshape(-1, 2), counts, axis=0)
    vectors = sphere.unit_vectors(rows["ra"], rows["dec"])
    distance = np.linalg.norm(vectors - sphere.unit_vectors(*centres.T), axis=1)
    if sources is not None:
        order = np.argsort(distance, kind="stable")
        kept = order[np.unique(rows["row"][order], return_index=True)[1]]
    else:
        kept, tree = np.ones(len(rows), bool), spatial.KDTree(vectors)
        for pointing, outcome in finished:
            centre = sphere.unit_vectors(*pointing.centre)
            near = np.array(tree.query_ball_point(centre, 1.5 * np.abs(outcome.box).max()), int)
            covered = owners([outcome.box], rows["ra"][near], rows["dec"][near], pointing.centre) == 0
            nearer = np.linalg.norm(vectors[near] - centre, axis=1) < distance[near]
            kept[near[covered & nearer & (names[near] != pointing.name)]] = False
    return schema.assemble(rows[kept], names[kept], sources)
