"""`predict`: what may be lost after the last row, with or without a shock."""
