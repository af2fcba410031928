"""Running jobs: the Celery worker, its attempts, and the processes that do the computing."""
