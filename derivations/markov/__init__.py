"""What the numeric layer needs from a model, still in exact form."""
