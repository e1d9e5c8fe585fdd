"""Readers of edge tables, node tables and manifests."""
