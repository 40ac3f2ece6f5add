"""Datasets from MNE objects and arrays, which `plan` saves in the store so that workers can read them."""
