"""Every patch to mmcv, mmdet and mmengine, each in a module that gives its reason, and the check of an environment."""
