"""The kernels of the counting engine. engine/buckets/__init__.py explains the method."""
