"""DPSNet, its counting head, and the networks behind a model folder."""

# Registration runs when mmdet is first imported. Doing that here keeps it out of half-loaded modules.
import mmdet  # noqa: F401
