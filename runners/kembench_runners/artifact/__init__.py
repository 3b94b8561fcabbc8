"""What reviewers and other benchmarks are given: bundles of a run, and SUPERCOP folders."""
