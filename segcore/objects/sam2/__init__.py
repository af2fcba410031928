"""The learned tracker: SAM 2.1 on key frames. It needs the extra `segcore[sam2]`."""
