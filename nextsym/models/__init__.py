"""Every model, and the catalog that says which one a spec stands for."""
