"""From model text to an ordered, checked list of draws."""
