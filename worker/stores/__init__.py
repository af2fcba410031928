"""Where records and files are kept: two small interfaces, each implemented twice."""
