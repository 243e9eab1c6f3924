"""What the past says of a book, with no model: how assets move together, and estimates for missing returns."""
