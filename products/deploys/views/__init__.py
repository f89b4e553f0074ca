"""The plan and deployment pages, and a product's Versions tab."""
