"""What can be measured on frames without labels: flow, textons, superpixels and light."""
