"""Views: how windows of replay become the rows that a network learns from."""
