"""The rollout, the loop, devices, checkpoints and run folders."""
