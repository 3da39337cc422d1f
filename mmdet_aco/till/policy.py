"""The numbers by which a basket is passed or flagged."""

from dataclasses import dataclass, replace

from ..gallery.matches import MatchPolicy


@dataclass(frozen=True)
class ReviewPolicy:
    """A model stores its own, beside the ``MatchPolicy`` that decides names.

    Scores are the detector's, on the scale where 0.5 is its threshold.

    Attributes:
        failure: Why the model failed its examination. If it did, every basket is flagged.
        caution: Above 1 it tightens the limits, and below 1 it loosens them. Calibrated on held-out sales.
        repeat_buying: A factor on ``MatchPolicy.basket_prior``, which is 0 where nobody buys two of a thing.
            Calibrated on the checkout photos.
        count_tolerance: How far the density map's total may be from the number of items. `fit` allows 0.5, at which
            it would round to another number, since its models also check footprints and the counter.
        weak_score: A box from this score up that looks like a product may be an item that was missed.
        weak_score_on_item: That score where it overlaps billed items, as most weak boxes do.
        strangers_need_count: Bill a confident box that looks like no product, unless the density map leaves it
            out too. Models of format 1 do, since they were calibrated that way.
        max_runner_up_ratio: Without a gallery, how well another name may score against the best.
        min_visible: The share of its outline that an item must show where the frame cuts it.
        same_item_overlap: A weak box that holds this much of a billed one of the same name repeats it.
        split_overlap, split_gain: Two boxes that overlap this much are one item, if together they score this
            much better than either.
        max_novelty: How unlike the counter a patch outside every box may be. Calibrated on the checkout photos.
        max_itemness: How like goods such a patch may be. Nearly every real item has more, and little clutter does.
        max_novel_share: With more of the counter than this unlike itself, the view has changed.
        min_layout_match: Below this correlation with the counter's usual look, the camera has moved. Calibrated
            on the checkout photos, and None where the view varies.
        sharpness, brightness, contrast: Those of a usual photo from the till, where they are known.
        min_sharpness, min_sharpness_empty, min_brightness, min_contrast: Shares of those. A bare counter has softer
            edges than print has, though not as soft as products blurred out of sight.
        max_clipped: The share of a photo that may be burnt out to white, beyond ``clipped``, the usual share.
            Calibrated on the checkout photos and the size of an item.
        max_blacked_out: The share that may be black, beyond ``blacked_out``, the most in a checkout photo, if known.
        min_side: A photo with a shorter side, in pixels, shows nothing. It is one stride of the whole backbone.
        usual_light_spreads, least_light_change: Light is corrected when it is this many standard deviations from
            the usual, and at least this far as a log.
    """

    failure: str = ""
    caution: float = 1.0
    repeat_buying: float = 1.0
    count_tolerance: float = 0.4
    weak_score: float = 0.35
    weak_score_on_item: float = 0.42
    strangers_need_count: bool = False
    max_runner_up_ratio: float = 0.5
    min_visible: float = 0.75
    same_item_overlap: float = 0.9
    split_overlap: float = 0.25
    split_gain: float = 0.05
    max_novelty: float | None = None
    max_itemness: float = 0.45
    max_novel_share: float = 0.15
    min_layout_match: float | None = None
    sharpness: float | None = None
    brightness: float | None = None
    contrast: float | None = None
    clipped: float = 0.0
    blacked_out: float | None = None
    max_blacked_out: float = 0.1
    min_side: int = 32
    min_sharpness: float = 0.6
    min_sharpness_empty: float = 0.3
    min_brightness: float = 0.45
    min_contrast: float = 0.25
    max_clipped: float = 0.5
    usual_light_spreads: float = 3.0
    least_light_change: float = 0.06

    def for_naming(self, matching: MatchPolicy) -> MatchPolicy:
        return replace(matching, basket_prior=matching.basket_prior * self.repeat_buying)

    def with_caution(self, matching: MatchPolicy) -> tuple["ReviewPolicy", MatchPolicy]:
        """The limits in force. Caution only moves those that flag a basket, and none that decides the bill."""
        caution, root = self.caution, self.caution**0.5
        return replace(self, caution=1.0, count_tolerance=self.count_tolerance / caution), replace(
            matching,
            min_margin=matching.min_margin * caution**2,
            typical_share=matching.typical_share * root,
            lookalike_share=matching.lookalike_share * root,
            twin_margin=matching.twin_margin * caution,
            twin_size_margin=matching.twin_size_margin * caution,
            max_size_gap=matching.max_size_gap / caution,
            max_usual_gap=matching.max_usual_gap / caution,
            max_excess=matching.max_excess / caution,
        )
