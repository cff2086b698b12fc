import pytest

from tests.fuzz import odd


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call():
    """Fail a test in which so much was refused that its assertions were hardly reached."""
    odd.OUTCOMES.clear()
    result = yield
    for (line, least_share), worked in odd.OUTCOMES.items():
        assert sum(worked) >= max(1, least_share * len(worked)), (
            f"At line {line}, only {sum(worked)} of {len(worked)} inputs were accepted."
        )
    return result
