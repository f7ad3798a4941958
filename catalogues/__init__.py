"""Tables on the sky: source lists, populations, the output schema and its metrics."""
