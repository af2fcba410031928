"""The second paper as published: three fields, estimated frame by frame with ICM."""
