"""Prepares a call's image and settings, and runs the method on the device that suits it."""
