"""A standard orientation for each stamp.

DRUNet and the deblender are not equivariant. Running them in an orientation that the stamp itself
selects, and turning their output back, makes them so for right angles and mirrors at no cost.
"""

import torch
from torch import Tensor


def _rearrangements(size: int, device: torch.device) -> Tensor:
    """The pixel order of each of the square's eight symmetries, (8, size²)."""
    pixels = torch.arange(size**2, device=device).view(size, size)
    return torch.stack([image.rot90(turns).flatten() for image in (pixels, pixels.T) for turns in range(4)])


def standard_order(dirty: Tensor) -> Tensor:
    """For each stamp, the symmetry that best matches a fixed pattern, as a pixel order (galaxy, 1, n²).

    The pattern oscillates quickly away from the centre, so the noise decides and not the galaxy's shape.
    """
    size = dirty.shape[-1]
    orders = _rearrangements(size, dirty.device)
    offset = (torch.arange(size, device=dirty.device) - (size - 1) / 2) / size
    x, y = offset[None, :], offset[:, None]
    pattern = torch.sin(70 * x + 31 * y + 1) * torch.exp(-((x - 0.27) ** 2 + (y - 0.13) ** 2) / 0.02)
    scores = dirty.flatten(1) @ pattern.flatten()[orders.argsort()].T
    return orders[scores.argmax(1)][:, None]


def rearrange(images: Tensor, order: Tensor | None) -> Tensor:
    """Put (galaxy, 1, n, n) images in the standard orientation. With no `order` they stay as they are."""
    return images if order is None else images.flatten(2).gather(2, order).view(images.shape)


def restore(images: Tensor, order: Tensor | None) -> Tensor:
    """The inverse of `rearrange`."""
    flat = images.flatten(2)
    return images if order is None else torch.empty_like(flat).scatter_(2, order, flat).view(images.shape)
