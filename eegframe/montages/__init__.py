"""Channel names, positions, subsets and regions."""
