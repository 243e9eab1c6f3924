"""Tomorrow's risk: tail probabilities, what-ifs, and their scores on past days."""
