"""Interim."""


def with_items(gallery, views, sold):
    return gallery
