"""The pages and the API on which teams decide clearances."""
