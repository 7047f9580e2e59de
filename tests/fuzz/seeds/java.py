"""Images of a JVM's memory."""

import platform

from harness.jvm_image import Arm64, Jvm, X86_64


def hotspot():
    machine = Arm64 if platform.machine() == "aarch64" else X86_64
    for release in 8, 17, 25:
        yield Jvm(release, machine).image()
        yield Jvm(release, machine).stop_in_callee().image()
