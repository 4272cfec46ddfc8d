"""The compiled route: numpy's steps on large arrays are recorded, and then run as fused loops on tiles."""
