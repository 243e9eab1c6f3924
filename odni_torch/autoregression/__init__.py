"""Batches of vector autoregressions and their variance decompositions: tensors in and out."""
