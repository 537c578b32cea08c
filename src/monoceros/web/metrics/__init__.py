"""Prometheus metrics, computed when they are scraped so that scheduling pays nothing for them."""
