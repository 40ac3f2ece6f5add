"""Runs the task table, here or on a cluster."""
