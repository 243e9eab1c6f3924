"""`fit_risk`: a model that is fitted once, saved, and checked against the returns that it is later given."""
