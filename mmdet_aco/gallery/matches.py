"""The best few products for each crop, and the rules that say how far to believe them.

Shapes: N crops, C choices.
"""

from dataclasses import dataclass, replace

import numpy as np

CHOICES = 4
# bfloat16 moves a score by less than this.
_ROUNDING = 0.012


@dataclass(frozen=True)
class MatchPolicy:
    """Every number that decides an item's name. A model stores its own.

    Attributes:
        min_product_score: Below it, a crop looks like no product. Calibrated on real crops.
        min_known_score: Below it, a crop is not in the catalogue. Calibrated on how runners-up score.
        min_supported_score: A higher limit, which a crop may reach with the support of real ones. Calibrated likewise.
        min_margin: The lead that a name needs over the next. Calibrated on the gaps between runners-up.
        size_spread: The spread of log sizes within a product. Calibrated on real boxes.
        size_weight, size_cap: A score loses this much for each squared ``size_spread`` of misfit, up to the cap.
        size_cap_across_designs: The lower cap for all but the choice between two sizes of one design.
        neighbours, neighbour_likeness, neighbour_weight: A crop is averaged with so many real crops that are at
            least this alike, at this weight.
        footprint_spread: The same for log footprints, which count as much as boxes do where they are known.
        typical_share: The share of its product's typical score that a crop must reach.
        lookalike_share, lookalike_ratio: That share where the runner-up scores this much of the best. Calibrated on
            how alike the catalogue's own products are, since those that it lacks are likely to be as alike.
        size_makes_unknown: Count the penalty for size against those shares too. Models without footprints do.
        basket_prior: Times the log of the number of products, the bonus of a product that is clearly in the basket.
        max_size_gap, max_usual_gap: How far an item's log size may be from its catalogue photo's, and from what is
            usual for it at the till. Calibrated on real items.
        max_excess: A tighter limit on the second gap for an item that is too large, since it may hide another.
        hidden_count: That limit always holds where the density map counts this much more than the boxes.
        sure_share: With this share of its product's typical score, a crop shows that product and nothing else.
        max_zoom: How much of the second gap is put down to the camera, if all the basket's items share it.
        twin_likeness: Products whose catalogue photos are this alike may be two sizes of one design.
        twin_margin, twin_size_margin: The lead over such a twin that the print needs, or else the log size.
        plain_ratio: A runner-up with this share of the best likeness may differ from it in print alone.
    """

    min_product_score: float = 0.15
    min_known_score: float = 0.35
    min_supported_score: float = 0.0
    min_margin: float = 0.05
    size_spread: float = 0.1
    footprint_spread: float = 0.1
    size_weight: float = 0.025
    size_cap: float = 9.0
    size_cap_across_designs: float = 3.0
    neighbours: int = 8
    neighbour_likeness: float = 0.6
    neighbour_weight: float = 0.5
    typical_share: float = 0.55
    lookalike_share: float = 0.74
    lookalike_ratio: float = 0.25
    size_makes_unknown: bool = False
    basket_prior: float = 0.019
    max_size_gap: float = 0.3
    max_usual_gap: float = 0.3
    max_excess: float = 0.3
    hidden_count: float = 0.1
    sure_share: float = 0.85
    max_zoom: float = 0.1
    twin_likeness: float = 0.6
    twin_margin: float = 0.25
    twin_size_margin: float = 0.15
    plain_ratio: float = 0.7


@dataclass(frozen=True)
class Matches:
    """``(N, C)`` arrays, best first. A catalogue with fewer than C products pads with label -1.

    Attributes:
        likeness: The cosine between the crop and the product's nearest exemplar.
        size_gaps: The log of the item's size over the exemplar's. NaN where either is unknown.
        scores: Likeness, less the penalty for size.
        typical: How well the best few real crops of the product score. 0 if it was hardly seen.
        twins: Whether the product's print is so like the best one's that they may be one design.
        usual_gap: ``(N,)``, the log of the item's footprint over the one that is usual for its best exemplar.
        support: ``(N,)``, its likeness to the nearest real crops that are surely of the best product, or 0.
        guessed: ``(N,)``, whether the name of its best exemplar is only a guess.
        products: The size of the catalogue.
    """

    labels: np.ndarray
    exemplars: np.ndarray
    likeness: np.ndarray
    size_gaps: np.ndarray
    scores: np.ndarray
    typical: np.ndarray
    twins: np.ndarray
    usual_gap: np.ndarray
    support: np.ndarray
    guessed: np.ndarray
    products: int

    def __getitem__(self, rows: np.ndarray) -> "Matches":
        return replace(self, **{name: value[rows] for name, value in vars(self).items() if name != "products"})

    @property
    def best(self) -> np.ndarray:
        return self.scores[:, 0]

    @property
    def margin(self) -> np.ndarray:
        return self.scores[:, 0] - self.scores[:, 1]

    def product_like(self, policy: MatchPolicy) -> np.ndarray:
        return self.best >= policy.min_product_score

    def known(self, policy: MatchPolicy) -> np.ndarray:
        """An uncatalogued flavour of a product scores well, but not as well as that product does."""
        has_lookalike = self.scores[:, 1] > policy.lookalike_ratio * self.best
        share = np.where(has_lookalike, policy.lookalike_share, policy.typical_share)
        score = self.best if policy.size_makes_unknown else np.maximum(self.best, self.likeness[:, 0])
        # Resembling sure items of the product makes up for a side or a light that its catalogue photos lack.
        with_support = np.maximum(score, (score + self.support) / 2)
        least = np.maximum(policy.min_supported_score, share * self.typical[:, 0])
        return (score >= policy.min_known_score) & (with_support >= least)

    def clear(self, policy: MatchPolicy) -> np.ndarray:
        return self.margin >= policy.min_margin

    def plain(self, policy: MatchPolicy) -> np.ndarray:
        """The crops that leave no doubt: of a product that has no look-alike, and not so large as to hide another."""
        alone = (self.likeness[:, 1] < policy.plain_ratio * self.likeness[:, 0]) & ~self.twins.any(1)
        too_large = self.usual_gap > policy.max_excess
        return self.known(policy) & self.clear(policy) & alone & ~too_large & ~self.guessed

    def wrong_size(self, policy: MatchPolicy, in_basket: np.ndarray, may_be_more: bool = False) -> np.ndarray:
        """The crops that are larger or smaller than their products: another size, two packs, or a hidden one.

        A little too large is excused in a crop that shows its product alone, unless there ``may_be_more`` items.
        """
        measured = self.usual_gap[in_basket & np.isfinite(self.usual_gap)]
        # Only what all items share is put down to the camera. It may excuse an item, and cannot accuse one.
        shared = np.clip(0, measured.min(), measured.max()) if len(measured) > 2 else 0
        zoom = np.clip(shared, -policy.max_zoom, policy.max_zoom)
        gaps = self.usual_gap - np.clip(zoom, np.minimum(self.usual_gap, 0), np.maximum(self.usual_gap, 0))
        impure = self.likeness[:, 0] < policy.sure_share * np.where(self.typical[:, 0] > 0, self.typical[:, 0], np.inf)
        return (
            (abs(gaps) > policy.max_usual_gap)
            | ((gaps > policy.max_excess) & (impure | may_be_more))
            | (abs(self.size_gaps[:, 0]) > policy.max_size_gap)
        )

    def unsettled_twins(self, policy: MatchPolicy) -> np.ndarray:
        """``(N, C)``: the twins that neither print nor size rules out.

        Two sizes of one design differ in likeness by the light in their catalogue photos, which proves nothing.
        """
        by_print = self.likeness[:, :1] - self.likeness >= policy.twin_margin
        by_size = abs(self.size_gaps) - abs(self.size_gaps[:, :1]) >= policy.twin_size_margin
        return self.twins & ~by_print & ~by_size

    def labels_in_basket(self, policy: MatchPolicy, sure: np.ndarray | bool = True) -> np.ndarray:
        """``labels`` for one basket. A doubtful item leans to a product that a clearer, ``sure`` item shows.

        Shoppers buy several of one thing, and some of those lie face down. The larger the catalogue, the less
        likely it is that a runner-up is in the basket by chance.
        """
        doubtful = ~(self.known(policy) & self.clear(policy))
        shown = (self.labels[..., None] == self.labels[:, 0]) & (self.best > self.best[:, None, None]) & sure
        bonus = policy.basket_prior * np.log(self.products) * (shown.any(2) & doubtful[:, None])
        return np.take_along_axis(self.labels, np.argsort(-(self.scores + bonus), axis=1, kind="stable"), 1)

    def borderline(self, policy: MatchPolicy) -> np.ndarray:
        """The crops whose name, or whose need for review, could change with an encoder's rounding."""
        nudge = np.where(np.arange(self.scores.shape[1]), -_ROUNDING, _ROUNDING)
        surer, weaker = (
            replace(
                self,
                scores=self.scores + sign * nudge,
                likeness=self.likeness + sign * nudge,
                support=self.support + sign * _ROUNDING,
            )
            for sign in (1, -1)
        )
        rules = Matches.product_like, Matches.known, Matches.clear
        changes = [rule(surer, policy) != rule(weaker, policy) for rule in rules]
        renamed = surer.labels_in_basket(policy)[:, 0] != weaker.labels_in_basket(policy)[:, 0]
        twins = surer.unsettled_twins(policy) != weaker.unsettled_twins(policy)
        return np.any([*changes, renamed, twins.any(1)], axis=0)
