"""Speed against the best script, as ratios measured in one run: `python -m benchmarks --help`."""
