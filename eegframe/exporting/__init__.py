"""`export` and `predict`: fit one condition on everyone, and apply it to new recordings without the store."""
