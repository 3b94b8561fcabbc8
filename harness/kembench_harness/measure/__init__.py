"""Stage 4: takes samples of the builds that passed."""
