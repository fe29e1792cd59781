"""The CPU resources of this process."""


def count_usable_cores() -> int:
    """Return the number of cores that this process may use under its CPU affinity and a container's quota."""
    from joblib import cpu_count

    return int(cpu_count())
