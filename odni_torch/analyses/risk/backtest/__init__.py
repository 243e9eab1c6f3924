"""`walk_forward`: how the forecasts would have done on rows that the model had not seen."""
