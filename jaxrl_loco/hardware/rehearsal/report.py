"""What a rehearsal says: how the robot moves, and how soon and how gently it is let down."""

import numpy as np

from jaxrl_loco.hardware.rehearsal.body import Body
from jaxrl_loco.hardware.rehearsal.firmware import Firmware

_STATUS_SECONDS = 1.0


class Report:
    def __init__(self, body: Body, firmware: Firmware) -> None:
        self._body = body
        self._firmware = firmware
        self._velocities: list[np.ndarray] = []
        self._status_at = 0.0
        self._was_stiff = False
        self._cause: tuple[str, float] | None = None
        self._sinking: float | None = None  # the fastest, since the motors were last stiff
        self._objections: set[str] = set()
        self._is_released = False

    def expect_damping(self, cause: str, now: float) -> None:
        self._cause = (cause, now)

    def follow(self, now: float) -> None:
        """Once a step, in the script's time."""
        is_stiff = self._firmware.is_stiff
        if self._was_stiff and not is_stiff:
            self._note_damping(now)
        self._was_stiff = is_stiff
        if self._sinking is not None:
            self._sinking = None if is_stiff else max(self._sinking, self._body.sinking_speed)
        self._velocities.append(self._body.velocity)
        if now - self._status_at > _STATUS_SECONDS - 1e-9:
            self._status(now)

    def note_firmware(self) -> None:
        if not self._firmware.mode and not self._is_released:
            self._is_released = True
            print(f"Unitree's controller was released at {self._body.height:.2f} m.", flush=True)
        for reason in sorted(self._firmware.rejected.keys() - self._objections):
            self._objections.add(reason)
            print(f"Rejected a command, for {reason}.", flush=True)

    def summary(self) -> str:
        firmware = self._firmware
        lines = [f"Commands: {firmware.accepted} accepted, {firmware.rejected.total()} rejected."]
        lines += [f"  {count} for {reason}" for reason, count in firmware.rejected.items()]
        if self._sinking is not None:
            lines.append(f"In damping it sank at up to {self._sinking:.2f} m/s.")
        if firmware.is_stiff:
            lines.append("The motors are still stiff.")
        return "\n".join(lines)

    def _note_damping(self, now: float) -> None:
        since = ""
        if self._cause:
            cause, then = self._cause
            since = f", {1000 * (now - then):.0f} ms after {cause}"
        print(f"{now:6.2f} s  damping{since}", flush=True)
        self._cause = None
        self._sinking = 0.0

    def _status(self, now: float) -> None:
        forward, left, turn = np.mean(self._velocities, axis=0)
        print(
            f"{now:6.2f} s  {'stiff' if self._was_stiff else 'limp '}  height "
            f"{self._body.height:.2f} m  forward {forward:+.2f} m/s  left {left:+.2f} m/s  "
            f"turn {turn:+.2f} rad/s",
            flush=True,
        )
        self._velocities = []
        self._status_at = now
