"""The numbers by which the live counter decides."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LivePolicy:
    """Times are seconds of the frames' own clock. Areas are shares of the picture, unless they say otherwise."""

    # Following items

    # The rest may lie untouched this long after some left, and it is still packing. In the benchmark's videos
    # they lie under 1 s between handfuls, and about 3 s after an item is taken back.
    max_packing_pause: float = 1.8
    # An item may be out of sight this long before it is given up, with a flag. A hand seldom rests as long.
    max_hidden_seconds: float = 4.0
    # Frames further apart than this may have missed an item: it is about the time to put one down and pack it.
    max_frame_gap: float = 2.0
    # Two boxes with this IoU are one place. It is the usual limit for a detection to match its object.
    same_place_iou: float = 0.5
    # A box is covered once this share of it is. A detector loses most items at about half.
    covered_share: float = 0.5
    # A box with this share inside another may be the same item, part hidden. The rest allows for a loose box.
    within_share: float = 0.8

    # When to read

    # Goods are read once they have been still this long: several frames, and less than a pause between handfuls.
    settle_seconds: float = 0.3
    # The detector looks this often while anything changes. At 40 ms a look, that is a fifth of one core.
    glance_seconds: float = 0.2
    # A scene that keeps changing is read this often all the same. At 250 ms a reading, an eighth of one core.
    reread_seconds: float = 2.0
    # After this long without settling, even doubtful things in motion count as goods. Laying out has pauses sooner.
    max_unsettled_seconds: float = 4.0

    # Motion

    # The long side of the picture that motion is judged on. Shake of under one of its pixels is not motion.
    motion_side: int = 128
    # The least change of a pixel's log brightness that counts. Noise and compression stay under 0.1.
    min_contrast: float = 0.15
    # A change of the whole picture's log brightness up to this is flicker or auto-exposure. More is a light going out.
    max_flicker: float = 0.3
    # The least change that is worth a reading: half the area of a sweet on a counter 60 cm wide.
    min_change_area: float = 0.001
    # An item is still while less than this share of its box moves, so a sleeve may brush a corner.
    item_motion_share: float = 0.1
    # The same for things at the edge. It is lower because only the outline of a plain sleeve shows motion.
    edge_motion_share: float = 0.02

    # Things that reach in from the edge

    # A box this close to the edge, as a share of the long side, touches it. Boxes are off by about as much.
    edge_margin: float = 0.015
    # The least area of a hand: a few fingers on a counter 60 cm wide.
    min_hand_area: float = 0.005
    # A hand over this share of a box may be why its item is not found. An item fills about half of a slanted box.
    hiding_share: float = 0.25
    # A hand, a sleeve or a screen changes within this time. What lies still for longer is a doubt.
    max_rest_seconds: float = 2.0
    # An unknown item over the edge counts after this long: more than a sleeve pauses, less than goods wait.
    edge_item_seconds: float = 0.8
    # A place that started to move this often without a rest is blinking or fidgeting. Putting an item down takes two.
    restless_starts: int = 3
    # Pictures of the empty counter to keep: both states of a screen, under two lights.
    empty_pictures: int = 4
