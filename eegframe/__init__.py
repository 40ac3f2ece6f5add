"""Montage robustness and participant scaling for any EEG model on any dataset."""
