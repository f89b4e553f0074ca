"""SQL logic on a Spark cluster. Only the transform goes there: the contract and the checks stay in the sandbox."""
