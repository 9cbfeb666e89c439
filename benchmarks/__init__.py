"""Speed, memory and accuracy, measured beside other programs. See docs/benchmarks.md."""
