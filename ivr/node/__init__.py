"""The service's processes: a node, its workers, and their supervisor."""
