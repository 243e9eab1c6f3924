"""Tensors in, tensors out. Matrices are indexed ``[..., target, source]``."""
