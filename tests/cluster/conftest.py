from tests.helpers.cluster import cluster, temporal

__all__ = ["cluster", "temporal"]
