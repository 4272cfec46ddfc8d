"""Runs on many machines: the dispatcher offers tasks through Redis, and Celery workers execute them."""
