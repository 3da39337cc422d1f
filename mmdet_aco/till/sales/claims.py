"""What a gallery says of a box, on the scale of ``basket_match``'s claims."""

import numpy as np

from ...gallery.gallery import Crops, Gallery

# The claim of a box that reaches the score at which the gallery knows a product.
_AT_KNOWN = 0.4


def gallery_claims(gallery: Gallery, crops: Crops, products: int) -> np.ndarray:
    """``(N, K)``. Only a lead over the other products counts, since look-alikes all score well."""
    matches, claims = gallery.match(crops), np.zeros((len(crops.features), products + 1), np.float32)
    low, known = gallery.policy.min_product_score, gallery.policy.min_known_score
    strength = (_AT_KNOWN * (matches.best - low) / max(known - low, 0.05)).clip(0, 1)
    behind = (matches.best[:, None] - matches.scores) / (4 * gallery.policy.min_margin)
    # A guess is no evidence. The padding's label of -1 goes to the spare column.
    trusted = ~gallery.is_guess[matches.exemplars]
    np.put_along_axis(claims, matches.labels, strength[:, None] * (1 - behind).clip(0) * trusted, 1)
    return claims[:, :products]
