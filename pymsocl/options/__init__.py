"""Declares and checks the options, and resolves them into the settings that decide the labels."""
