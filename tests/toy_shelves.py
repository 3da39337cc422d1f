import cv2
import numpy as np

from mmdet_aco.io.photos import write_photo
from mmdet_aco.synthesis.toy_shop import RANGE, design

WIDTH, HEIGHT = 36, 54


def shelf(rng, rows=3, columns=6, missing=(), products=None):
    """A shelf photo, its boxes and its labels. ``missing`` lists the rows and columns left empty."""
    photo = np.full((rows * (HEIGHT + 20) + 10, columns * (WIDTH + 4) + 12, 3), 45, np.uint8)
    boxes, labels = [], []
    for row in range(rows):
        top = 12 + row * (HEIGHT + 20)
        photo[top + HEIGHT + 1 : top + HEIGHT + 8] = 170
        for column in range(columns):
            if (row, column) not in missing:
                left, label = 8 + column * (WIDTH + 4), products[column] if products else int(rng.integers(len(RANGE)))
                pack = cv2.resize(design(label), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
                photo[top : top + HEIGHT, left : left + WIDTH] = pack[..., :3]
                boxes.append((left, top, left + WIDTH, top + HEIGHT))
                labels.append(label)
    return photo, np.array(boxes), labels


def write_sku110k(root, counts):
    rng = np.random.default_rng(0)
    (root / "annotations").mkdir()
    for part, count in counts.items():
        lines = []
        for index in range(count):
            photo, boxes, _ = shelf(rng, missing=[(index % 3, index % 6)])
            write_photo(root / f"images/{part}_{index}.jpg", photo)
            size = f"{photo.shape[1]},{photo.shape[0]}"
            lines += [f"{part}_{index}.jpg,{','.join(map(str, box))},object,{size}\n" for box in boxes]
        (root / f"annotations/annotations_{part}.csv").write_text("".join(lines))
