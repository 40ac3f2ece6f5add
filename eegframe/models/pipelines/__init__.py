"""Classical models, which are fitted whole on arrays of segments and saved without a pickle."""
