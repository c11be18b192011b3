from tests.support.cluster import cluster, temporal

__all__ = ["cluster", "temporal"]
