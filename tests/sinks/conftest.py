import pytest
from doors import FIRST_VISIT
from helpers import yawgate
from peers import RAW


@pytest.fixture(scope="session")
def replay(visits):
    """Runs `watch --json` on the sample clip's first visit, up to just after its `facing`."""
    frames = b"".join(frame.tobytes() for frame in visits[FIRST_VISIT])

    def run_watch(*arguments, **options):
        return yawgate(
            "watch", *RAW, "--replay-fps", 15, "--json", *arguments, input=frames, **options
        )

    return run_watch
