"""Reads and writes pictures, volumes, tables and videos."""
