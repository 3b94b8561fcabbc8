"""The fleet's machines and jobs, as readers see them."""
