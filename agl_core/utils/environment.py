"""Names of the environment variables that AGL reads."""

DEVICE_VARIABLE = "AGL_DEVICE"
# `agl app --room` passes the teacher's key to the server process in this variable.
TEACHER_KEY_VARIABLE = "AGL_TEACHER_KEY"
