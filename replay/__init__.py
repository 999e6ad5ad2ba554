"""Sharded replay: named tables, windows and exact mixing."""
