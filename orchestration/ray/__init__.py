"""All that uses Ray: a local one, a cluster, actors and metrics."""
