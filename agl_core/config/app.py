"""Settings of the app and the player."""

from agl_core.config.base import Settings

CLASSROOM_UPLOAD_MB = 30


class DisplayOptions(Settings):
    """How the player draws a trial."""

    responses: bool = False
    signed: bool = False
    magnify: bool = False
