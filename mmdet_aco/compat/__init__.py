"""Every patch to mmcv, mmdet and mmengine, and the check of an environment."""
