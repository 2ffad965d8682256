"""A fitted model: saving and opening it, and predicting tables and maps with it."""
