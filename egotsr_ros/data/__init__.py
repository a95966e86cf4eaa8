"""Recordings, annotations, pairs and shards."""
