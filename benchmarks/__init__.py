"""Benchmarks. Each module measures one topic, ours and the peer's back to back. docs/performance.md has the method."""
