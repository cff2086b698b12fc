from hypothesis import HealthCheck, settings

# Seeded, and with no deadline: the first call of a kernel compiles it.
settings.register_profile(
    "splkit",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("splkit")
