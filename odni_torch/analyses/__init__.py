"""One package per question that a user asks, named as its verb is."""
