"""ODNI itself: encoding, fitting, testing links, and the labelled result."""
