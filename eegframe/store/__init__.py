"""Parquet parts and the DuckDB views over them."""
