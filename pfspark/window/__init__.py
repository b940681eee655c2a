"""The sliding window and its durable state."""
