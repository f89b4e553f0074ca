"""Every way to a product's rows. Each passes the access door first, and says how fresh its answer is."""
