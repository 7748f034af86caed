"""Whether the sticks may steer: not after a hand-over, nor from a lost remote or a stale signal."""

from collections.abc import Callable

import numpy as np

from jaxrl_loco.hardware.control.controller import DEADBAND, RobotController
from jaxrl_loco.hardware.control.interface import Reading

STUCK_SECONDS = 10.0  # A hand does not hold a stick the same to the last bit for so long.
_GONE_SECONDS = 3.0  # as in Unitree's SDK


class Steering:
    """Give it every period's reading. Once locked, it stays so until the sticks are centred."""

    def __init__(self, controller: RobotController, say: Callable[[str], None]) -> None:
        self.is_locked = False
        self.is_centred = False
        self._controller = controller
        self._say = say
        self._sticks: tuple[float, ...] = ()
        self._stuck_steps = 0
        self._lost_steps = 0
        self._stale: frozenset[str] = frozenset()

    @property
    def is_remote_gone(self) -> bool:
        """The remote is stuck, or has been lost for more than a moment."""
        return self._is_stuck or self._lost_steps * self._controller.control_dt >= _GONE_SECONDS

    def follow(self, reading: Reading) -> None:
        is_pushed = np.abs(reading.sticks).max() >= DEADBAND
        is_unchanged = tuple(reading.sticks) == self._sticks
        self._sticks = tuple(reading.sticks)
        self._stuck_steps = self._stuck_steps + 1 if is_pushed and is_unchanged else 0
        self._lost_steps = 0 if reading.has_remote else self._lost_steps + 1
        self.is_centred = reading.has_remote and not is_pushed and not self._is_told_to_go(reading)
        if stale := sorted(reading.stale - self._stale):
            self._say(f"The signal {stale[0]} is stale. The command is zero until it is back.")
        elif self._stale and not reading.stale:
            self._say(
                "The live signals are back. Centre the sticks, and zero any live command, to steer."
            )
        self._stale = reading.stale
        if reading.stale:
            self.is_locked = True
        elif self.is_centred:
            self.is_locked = False
        elif not reading.has_remote:
            self.lock("The remote is lost.")
        elif self._is_stuck:
            self.lock(f"The sticks have not changed for {STUCK_SECONDS:g} s, and may be stuck.")

    def lock(self, cause: str) -> None:
        """Ignore the sticks from now on, unless they are centred."""
        if not self.is_centred and not self.is_locked:
            self.is_locked = True
            self._say(f"{cause} The command is zero until the remote shows centred sticks.")

    @property
    def _is_stuck(self) -> bool:
        return self._stuck_steps * self._controller.control_dt >= STUCK_SECONDS

    def _is_told_to_go(self, reading: Reading) -> bool:
        """A robot may supply a velocity command in place of the sticks."""
        is_velocity = self._controller.command_range is not None
        return is_velocity and np.abs(reading.signals.get("command", 0)).max() >= DEADBAND
