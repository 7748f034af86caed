"""The engines that can simulate a scene. Each is an `Engine`."""
