"""Benchmarks of querier's queries, each beside a peer and with its answer checked. `bench/run` starts them."""
