"""Where rows come from: files, databases, topics and APIs, each read as Arrow batches."""
