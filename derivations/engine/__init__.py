"""From a model and a query to a formula."""
