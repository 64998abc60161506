"""The model as a Markov chain on its carried values: laws, filters and forecasts."""
