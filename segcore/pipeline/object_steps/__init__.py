"""The steps of `segcore.pipeline.objects.ObjectTracking`."""
