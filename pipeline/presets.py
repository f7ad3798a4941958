"""Named changes to the default configuration."""

from typing import Any

PAPER_TRAINING = {
    "data": "wideset",
    "strengths": (3.11, 3.70, 0.38),
    "deblend_truth": True,
    "beta": 1e-4,
    "architecture": {
        "binning": 1,
        "data_step": "paper",
        "denoiser_widths": (64, 128, 256, 512),
        "denoiser_blocks": 4,
        "iterations": 30,
        "deblender_widths": (16, 32, 64, 128, 256, 512),
        "deblender_dense": 512,
        "deblender_dropout": 0.05,
        "shape_fields": (32, 64, 64),
        "psf_fields": 72,
        "refiner_fields": 0,
    },
    "denoiser": {"blocks": 100},
    "deconvolver": {"blocks": 0},
    "deblender": {"blocks": 600, "block_size": 10_000, "passes": 1, "learning_rate": 3e-4},
    "pretraining": {"blocks": 50},
    "shape": {"blocks": 22, "block_size": 5000, "passes": 10, "batch_size": 64, "learning_rate": 5e-4},
}
SHIPPED_TRAINING = {
    "observations": 256,
    "bfloat16": True,
    "architecture": {"refiner_fields": 0},
    "deconvolver": {"blocks": 16, "learning_rate": 1.5e-3},
    "deblender": {"blocks": 12},
    "shape": {"blocks": 32, "learning_rate": 2.5e-3},
}
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "imaging": {"weighting": "briggs", "robust": -0.5},
        "sky": {"subtract": False, "cycles": 1},
        "train": PAPER_TRAINING,
    },
    "shipped": {"train": SHIPPED_TRAINING},
}
